version: 1
source: config.json of meta-llama/Meta-Llama-3.1-405B
config:
  model_type: llama
  num_hidden_layers: 126
  hidden_size: 16384
  vocab_size: 128256
  max_position_embeddings: 131072
  num_attention_heads: 128
  num_key_value_heads: 8
  intermediate_size: 53248
checkpoints:
  - names:
      - meta-llama/Llama-3.1-405B
      - meta-llama/Llama-3.1-405B-Instruct
      - meta-llama/Meta-Llama-3.1-405B
      - meta-llama/Meta-Llama-3.1-405B-Instruct
  - names: [nvidia/Llama-3.1-405B-Instruct-FP8]
    quantization_config:
      quant_algo: FP8
      kv_cache_quant_algo: FP8
