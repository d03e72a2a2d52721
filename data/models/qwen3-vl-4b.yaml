version: 1
source: config.json of Qwen/Qwen3-VL-4B-Instruct
config:
  model_type: qwen3_vl
  num_hidden_layers: 36
  hidden_size: 2560
  vocab_size: 151936
  max_position_embeddings: 262144
  tie_word_embeddings: true
  num_attention_heads: 32
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 9728
  vision_config:
    depth: 24
    hidden_size: 1024
    num_heads: 16
    intermediate_size: 4096
    patch_size: 16
    spatial_merge_size: 2
checkpoints:
  - names: [Qwen/Qwen3-VL-4B-Instruct, Qwen/Qwen3-VL-4B-Thinking]
