version: 1
source: config.json of Qwen/Qwen3-VL-235B-A22B-Instruct
config:
  model_type: qwen3_vl_moe
  num_hidden_layers: 94
  hidden_size: 4096
  vocab_size: 151936
  max_position_embeddings: 262144
  num_attention_heads: 64
  num_key_value_heads: 4
  head_dim: 128
  num_experts: 128
  num_experts_per_tok: 8
  moe_intermediate_size: 1536
  vision_config:
    depth: 27
    hidden_size: 1152
    num_heads: 16
    intermediate_size: 4304
    patch_size: 16
    spatial_merge_size: 2
checkpoints:
  - names: [Qwen/Qwen3-VL-235B-A22B-Instruct, Qwen/Qwen3-VL-235B-A22B-Thinking]
