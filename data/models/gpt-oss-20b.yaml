version: 1
source: config.json of openai/gpt-oss-20b
config:
  model_type: gpt_oss
  num_hidden_layers: 24
  hidden_size: 2880
  vocab_size: 201088
  max_position_embeddings: 131072
  num_attention_heads: 64
  num_key_value_heads: 8
  head_dim: 64
  sliding_window: 128
  intermediate_size: 2880
  num_local_experts: 32
  num_experts_per_tok: 4
  quantization_config: {quant_method: mxfp4}
checkpoints:
  - names: [openai/gpt-oss-20b]
