version: 1
source: config.json of nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16
config:
  model_type: nemotron_h
  num_hidden_layers: 52
  hidden_size: 2688
  vocab_size: 131072
  max_position_embeddings: 262144
  num_attention_heads: 32
  num_key_value_heads: 2
  head_dim: 128
  hybrid_override_pattern: "MEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEM*EMEMEMEM*EMEMEMEME"
  mamba_num_heads: 64
  mamba_head_dim: 64
  ssm_state_size: 128
  n_groups: 8
  conv_kernel: 4
  intermediate_size: 1856
  n_routed_experts: 128
  num_experts_per_tok: 6
  moe_intermediate_size: 1856
  n_shared_experts: 1
  moe_shared_expert_intermediate_size: 3712
checkpoints:
  - names:
      - nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16
      - nvidia/Nemotron-3-Nano-30B-A3B
      - nvidia/Nemotron-3-Nano
