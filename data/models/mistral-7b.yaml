version: 1
source: config.json of mistralai/Mistral-7B-v0.1
config:
  model_type: mistral
  num_hidden_layers: 32
  hidden_size: 4096
  vocab_size: 32000
  max_position_embeddings: 32768
  num_attention_heads: 32
  num_key_value_heads: 8
  sliding_window: 4096
  intermediate_size: 14336
checkpoints:
  - names: [mistralai/Mistral-7B-v0.1, mistralai/Mistral-7B-Instruct-v0.1]
