version: 1
source: config.json of Qwen/Qwen3-8B
config:
  model_type: qwen3
  num_hidden_layers: 36
  hidden_size: 4096
  vocab_size: 151936
  max_position_embeddings: 40960
  num_attention_heads: 32
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 12288
checkpoints:
  - names: [Qwen/Qwen3-8B]
  - names: [Qwen/Qwen3-8B-FP8]
    quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
  - names: [Qwen/Qwen3-8B-Base]
    max_position_embeddings: 32768
