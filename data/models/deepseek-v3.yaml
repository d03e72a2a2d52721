version: 1
source: config.json of deepseek-ai/DeepSeek-V3
config:
  model_type: deepseek_v3
  num_hidden_layers: 61
  hidden_size: 7168
  vocab_size: 129280
  max_position_embeddings: 163840
  num_attention_heads: 128
  q_lora_rank: 1536
  kv_lora_rank: 512
  qk_nope_head_dim: 128
  qk_rope_head_dim: 64
  v_head_dim: 128
  intermediate_size: 18432
  first_k_dense_replace: 3
  n_routed_experts: 256
  num_experts_per_tok: 8
  moe_intermediate_size: 2048
  n_shared_experts: 1
  num_nextn_predict_layers: 1
  quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
checkpoints:
  - names: [deepseek-ai/DeepSeek-V3, deepseek-ai/DeepSeek-V3-0324, deepseek-ai/DeepSeek-V3.1]
  - names: [deepseek-ai/DeepSeek-R1, deepseek-ai/DeepSeek-R1-0528]
  - names: [nvidia/DeepSeek-V3.1-NVFP4]
    quantization_config:
      quant_algo: NVFP4
      kv_cache_quant_algo: FP8
      exclude_modules: [q_b_proj, mtp]
