version: 1
source: config.json of google/gemma-2-9b
config:
  model_type: gemma2
  num_hidden_layers: 42
  hidden_size: 3584
  vocab_size: 256000
  max_position_embeddings: 8192
  num_attention_heads: 16
  num_key_value_heads: 8
  head_dim: 256
  sliding_window: 4096
  intermediate_size: 14336
checkpoints:
  - names: [google/gemma-2-9b, google/gemma-2-9b-it]
