version: 1
source: config.json of nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-FP8
config:
  model_type: nemotron_h
  num_hidden_layers: 88
  hidden_size: 4096
  vocab_size: 131072
  max_position_embeddings: 262144
  num_attention_heads: 32
  num_key_value_heads: 2
  head_dim: 128
  hybrid_override_pattern: "MEMEMEM*EMEMEMEM*EMEMEMEM*EMEMEMEMEM*EMEMEMEMEM*EMEMEMEMEM*EMEMEMEMEM*EMEMEMEM*EMEMEMEME"
  mamba_num_heads: 128
  mamba_head_dim: 64
  ssm_state_size: 128
  n_groups: 8
  conv_kernel: 4
  intermediate_size: 2688
  n_routed_experts: 512
  num_experts_per_tok: 22
  moe_intermediate_size: 2688
  n_shared_experts: 1
  moe_shared_expert_intermediate_size: 5376
  moe_latent_size: 1024
  num_nextn_predict_layers: 1
checkpoints:
  - names: [nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-BF16]
  - names: [nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-FP8]
    quantization_config:
      quant_algo: FP8
      kv_cache_quant_algo: FP8
