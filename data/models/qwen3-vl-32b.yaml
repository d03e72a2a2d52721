version: 1
source: config.json of Qwen/Qwen3-VL-32B-Instruct
config:
  model_type: qwen3_vl
  num_hidden_layers: 64
  hidden_size: 5120
  vocab_size: 151936
  max_position_embeddings: 262144
  num_attention_heads: 64
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 25600
  vision_config:
    depth: 27
    hidden_size: 1152
    num_heads: 16
    intermediate_size: 4304
    patch_size: 16
    spatial_merge_size: 2
checkpoints:
  - names: [Qwen/Qwen3-VL-32B-Instruct, Qwen/Qwen3-VL-32B-Thinking]
