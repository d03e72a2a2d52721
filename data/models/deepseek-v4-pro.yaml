version: 1
source: config.json of deepseek-ai/DeepSeek-V4-Pro
config:
  model_type: deepseek_v4
  num_hidden_layers: 61
  hidden_size: 7168
  vocab_size: 129280
  max_position_embeddings: 1048576
  num_attention_heads: 128
  num_key_value_heads: 1
  head_dim: 512
  sliding_window: 128
  q_lora_rank: 1536
  qk_rope_head_dim: 64
  index_n_heads: 64
  index_head_dim: 128
  index_topk: 1024
  o_lora_rank: 1024
  o_groups: 16
  hc_mult: 4
  n_routed_experts: 384
  num_experts_per_tok: 6
  moe_intermediate_size: 3072
  n_shared_experts: 1
  num_nextn_predict_layers: 1
  compress_ratios:
    [128, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128,
     4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4,
     128, 4, 128, 4, 128, 4, 128, 4, 128, 4, 128, 4]
  expert_dtype: fp4
  quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
checkpoints:
  - names: [deepseek-ai/DeepSeek-V4-Pro]
