version: 1
source: config.json of TheBloke/Genz-70b-GPTQ, a quantised fine-tune of the same shape
config:
  model_type: llama
  num_hidden_layers: 80
  hidden_size: 8192
  vocab_size: 32000
  max_position_embeddings: 4096
  num_attention_heads: 64
  num_key_value_heads: 8
  intermediate_size: 28672
  dtype: float16
checkpoints:
  - names: [meta-llama/Llama-2-70b-hf, meta-llama/Llama-2-70b-chat-hf, meta-llama/Llama-2-70b]
