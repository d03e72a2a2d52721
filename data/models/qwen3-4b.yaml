version: 1
source: config.json of Qwen/Qwen3-VL-4B-Instruct, whose language model has this shape
config:
  model_type: qwen3
  num_hidden_layers: 36
  hidden_size: 2560
  vocab_size: 151936
  max_position_embeddings: 40960
  tie_word_embeddings: true
  num_attention_heads: 32
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 9728
checkpoints:
  - names: [Qwen/Qwen3-4B]
  - names: [Qwen/Qwen3-4B-Base]
    max_position_embeddings: 32768
  - names: [Qwen/Qwen3-4B-Instruct-2507, Qwen/Qwen3-4B-Thinking-2507]
    max_position_embeddings: 262144
