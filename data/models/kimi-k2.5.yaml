version: 1
source: config.json of moonshotai/Kimi-K2.5
config:
  model_type: kimi_k25
  num_hidden_layers: 61
  hidden_size: 7168
  vocab_size: 163840
  max_position_embeddings: 262144
  num_attention_heads: 64
  q_lora_rank: 1536
  kv_lora_rank: 512
  qk_nope_head_dim: 128
  qk_rope_head_dim: 64
  v_head_dim: 128
  intermediate_size: 18432
  first_k_dense_replace: 1
  n_routed_experts: 384
  num_experts_per_tok: 8
  moe_intermediate_size: 2048
  n_shared_experts: 1
  vision_config:
    vt_num_hidden_layers: 27
    vt_hidden_size: 1152
    vt_num_attention_heads: 16
    vt_intermediate_size: 4304
    patch_size: 14
checkpoints:
  - names: [moonshotai/Kimi-K2.5]
    quantization_config:
      config_groups:
        experts: {targets: [experts], weights: {type: int, num_bits: 4, group_size: 32}}
  - names: [nvidia/Kimi-K2.5-NVFP4]
    quantization_config:
      quant_algo: NVFP4
      kv_cache_quant_algo: FP8
      exclude_modules: [self_attn]
  - names: [nvidia/Kimi-K2.6-NVFP4]
    quantization_config:
      quant_algo: NVFP4
      kv_cache_quant_algo: FP8
      exclude_modules: [self_attn, shared_experts, layers.0]
