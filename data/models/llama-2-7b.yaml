version: 1
source: config.json of meta-llama/Llama-2-7b-hf
config:
  model_type: llama
  num_hidden_layers: 32
  hidden_size: 4096
  vocab_size: 32000
  max_position_embeddings: 4096
  num_attention_heads: 32
  num_key_value_heads: 32
  intermediate_size: 11008
  dtype: float16
checkpoints:
  - names: [meta-llama/Llama-2-7b-hf, meta-llama/Llama-2-7b-chat-hf, meta-llama/Llama-2-7b]
