version: 1
source: config.json of Qwen/Qwen3-Coder-480B-A35B-Instruct
config:
  model_type: qwen3_moe
  num_hidden_layers: 62
  hidden_size: 6144
  vocab_size: 151936
  max_position_embeddings: 262144
  num_attention_heads: 96
  num_key_value_heads: 8
  head_dim: 128
  num_experts: 160
  num_experts_per_tok: 8
  moe_intermediate_size: 2560
checkpoints:
  - names: [Qwen/Qwen3-Coder-480B-A35B-Instruct]
  - names: [Qwen/Qwen3-Coder-480B-A35B-Instruct-FP8]
    quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
