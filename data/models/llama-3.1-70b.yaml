version: 1
source: config.json of meta-llama/Meta-Llama-3.1-70B
config:
  model_type: llama
  num_hidden_layers: 80
  hidden_size: 8192
  vocab_size: 128256
  max_position_embeddings: 131072
  num_attention_heads: 64
  num_key_value_heads: 8
  intermediate_size: 28672
checkpoints:
  - names:
      - meta-llama/Llama-3.1-70B
      - meta-llama/Llama-3.1-70B-Instruct
      - meta-llama/Meta-Llama-3.1-70B
      - meta-llama/Meta-Llama-3.1-70B-Instruct
  - names: [meta-llama/Llama-3.3-70B-Instruct, deepseek-ai/DeepSeek-R1-Distill-Llama-70B]
  - names: [nvidia/Llama-3.1-70B-Instruct-FP8, nvidia/Llama-3.3-70B-Instruct-FP8]
    quantization_config:
      quant_algo: FP8
      kv_cache_quant_algo: FP8
  - names: [meta-llama/Meta-Llama-3-70B, meta-llama/Meta-Llama-3-70B-Instruct]
    max_position_embeddings: 8192
