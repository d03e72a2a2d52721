version: 1
source: config.json of meta-llama/Llama-3.2-1B-Instruct
config:
  model_type: llama
  num_hidden_layers: 16
  hidden_size: 2048
  vocab_size: 128256
  max_position_embeddings: 131072
  tie_word_embeddings: true
  num_attention_heads: 32
  num_key_value_heads: 8
  head_dim: 64
  intermediate_size: 8192
checkpoints:
  - names: [meta-llama/Llama-3.2-1B, meta-llama/Llama-3.2-1B-Instruct]
