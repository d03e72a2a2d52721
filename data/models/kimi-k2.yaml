version: 1
source: config.json of moonshotai/Kimi-K2-Instruct
config:
  model_type: kimi_k2
  num_hidden_layers: 61
  hidden_size: 7168
  vocab_size: 163840
  max_position_embeddings: 131072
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
  quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
checkpoints:
  - names: [moonshotai/Kimi-K2-Instruct, moonshotai/Kimi-K2-Base]
