version: 1
source: the dimensions of Qwen/Qwen3-14B, checked against its published 14,768,307,200 parameters
config:
  model_type: qwen3
  num_hidden_layers: 40
  hidden_size: 5120
  vocab_size: 151936
  max_position_embeddings: 40960
  num_attention_heads: 40
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 17408
checkpoints:
  - names: [Qwen/Qwen3-14B]
  - names: [Qwen/Qwen3-14B-FP8]
    quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
  - names: [Qwen/Qwen3-14B-Base]
    max_position_embeddings: 32768
