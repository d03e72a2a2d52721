version: 1
source: config.json of Qwen/Qwen3-0.6B
config:
  model_type: qwen3
  num_hidden_layers: 28
  hidden_size: 1024
  vocab_size: 151936
  max_position_embeddings: 40960
  tie_word_embeddings: true
  num_attention_heads: 16
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 3072
checkpoints:
  - names: [Qwen/Qwen3-0.6B]
  - names: [Qwen/Qwen3-0.6B-FP8]
    quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
  - names: [Qwen/Qwen3-0.6B-Base]
    max_position_embeddings: 32768
