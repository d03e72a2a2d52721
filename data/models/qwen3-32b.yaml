version: 1
source: config.json of Qwen/Qwen3-32B
config:
  model_type: qwen3
  num_hidden_layers: 64
  hidden_size: 5120
  vocab_size: 151936
  max_position_embeddings: 40960
  num_attention_heads: 64
  num_key_value_heads: 8
  head_dim: 128
  intermediate_size: 25600
checkpoints:
  - names: [Qwen/Qwen3-32B]
  - names: [Qwen/Qwen3-32B-FP8]
    quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
  - names: [Qwen/Qwen3-32B-FP8-Static-PerTensor]
    quantization_config:
      quant_algo: FP8
      kv_cache_quant_algo: FP8
