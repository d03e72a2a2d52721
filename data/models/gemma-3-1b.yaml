version: 1
source: config.json of google/gemma-3-1b-it
config:
  model_type: gemma3_text
  num_hidden_layers: 26
  hidden_size: 1152
  vocab_size: 262144
  max_position_embeddings: 32768
  num_attention_heads: 4
  num_key_value_heads: 1
  head_dim: 256
  sliding_window: 512
  intermediate_size: 6912
checkpoints:
  - names: [google/gemma-3-1b-it, google/gemma-3-1b-pt]
