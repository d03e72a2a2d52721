version: 1
source: the dimensions of meta-llama/Llama-3.2-3B, checked against its published 3,212,749,824 parameters
config:
  model_type: llama
  num_hidden_layers: 28
  hidden_size: 3072
  vocab_size: 128256
  max_position_embeddings: 131072
  tie_word_embeddings: true
  num_attention_heads: 24
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 8192
checkpoints:
  - names: [meta-llama/Llama-3.2-3B, meta-llama/Llama-3.2-3B-Instruct]
