version: 1
source: config.json of microsoft/Phi-3-mini-128k-instruct
config:
  model_type: phi3
  num_hidden_layers: 32
  hidden_size: 3072
  vocab_size: 32064
  max_position_embeddings: 131072
  num_attention_heads: 32
  num_key_value_heads: 32
  intermediate_size: 8192
checkpoints:
  - names: [microsoft/Phi-3-mini-128k-instruct]
