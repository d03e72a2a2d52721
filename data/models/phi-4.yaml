version: 1
source: config.json of microsoft/phi-4
config:
  model_type: phi3
  num_hidden_layers: 40
  hidden_size: 5120
  vocab_size: 100352
  max_position_embeddings: 16384
  num_attention_heads: 40
  num_key_value_heads: 10
  intermediate_size: 17920
checkpoints:
  - names: [microsoft/phi-4]
