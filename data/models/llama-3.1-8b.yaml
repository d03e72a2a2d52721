version: 1
source: config.json of meta-llama/Meta-Llama-3.1-8B
config:
  model_type: llama
  num_hidden_layers: 32
  hidden_size: 4096
  vocab_size: 128256
  max_position_embeddings: 131072
  num_attention_heads: 32
  num_key_value_heads: 8
  intermediate_size: 14336
checkpoints:
  - names:
      - meta-llama/Llama-3.1-8B
      - meta-llama/Llama-3.1-8B-Instruct
      - meta-llama/Meta-Llama-3.1-8B
      - meta-llama/Meta-Llama-3.1-8B-Instruct
      - deepseek-ai/DeepSeek-R1-Distill-Llama-8B
  - names: [nvidia/Llama-3.1-8B-Instruct-FP8]
    quantization_config:
      quant_algo: FP8
      kv_cache_quant_algo: FP8
  - names: [meta-llama/Meta-Llama-3-8B, meta-llama/Meta-Llama-3-8B-Instruct]
    max_position_embeddings: 8192
