version: 1
source: config.json of Qwen/Qwen2.5-72B
config:
  model_type: qwen2
  num_hidden_layers: 80
  hidden_size: 8192
  vocab_size: 152064
  max_position_embeddings: 131072
  num_attention_heads: 64
  num_key_value_heads: 8
  intermediate_size: 29568
checkpoints:
  - names: [Qwen/Qwen2.5-72B]
  - names: [Qwen/Qwen2.5-72B-Instruct]
    max_position_embeddings: 32768
