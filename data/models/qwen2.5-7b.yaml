version: 1
source: config.json of Qwen/Qwen2.5-7B-Instruct
config:
  model_type: qwen2
  num_hidden_layers: 28
  hidden_size: 3584
  vocab_size: 152064
  max_position_embeddings: 32768
  num_attention_heads: 28
  num_key_value_heads: 4
  intermediate_size: 18944
checkpoints:
  - names: [Qwen/Qwen2.5-7B-Instruct]
  - names: [Qwen/Qwen2.5-7B]
    max_position_embeddings: 131072
