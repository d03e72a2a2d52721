version: 1
source: config.json of each; the vision tower from RedHatAI/Llama-4-Scout-17B-16E-Instruct-FP8-dynamic
config:
  model_type: llama4
  num_hidden_layers: 48
  hidden_size: 5120
  vocab_size: 202048
  max_position_embeddings: 10485760
  num_attention_heads: 40
  num_key_value_heads: 8
  head_dim: 128
  attention_chunk_size: 8192
  use_qk_norm: true
  intermediate_size: 8192
  intermediate_size_mlp: 16384
  interleave_moe_layer_step: 1
  num_local_experts: 16
  num_experts_per_tok: 1
  vision_config:
    num_hidden_layers: 34
    hidden_size: 1408
    num_attention_heads: 16
    intermediate_size: 5632
    patch_size: 14
    pixel_shuffle_ratio: 0.5
    image_size: 336
checkpoints:
  - names: [meta-llama/Llama-4-Scout-17B-16E-Instruct]
  - names: [meta-llama/Llama-4-Maverick-17B-128E-Instruct]
    max_position_embeddings: 1048576
    interleave_moe_layer_step: 2
    num_local_experts: 128
    use_qk_norm: false
