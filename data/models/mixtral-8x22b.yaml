version: 1
source: config.json of mistralai/Mixtral-8x22B-v0.1
config:
  model_type: mixtral
  num_hidden_layers: 56
  hidden_size: 6144
  vocab_size: 32000
  max_position_embeddings: 65536
  num_attention_heads: 48
  num_key_value_heads: 8
  intermediate_size: 16384
  num_local_experts: 8
  num_experts_per_tok: 2
checkpoints:
  - names: [mistralai/Mixtral-8x22B-v0.1]
