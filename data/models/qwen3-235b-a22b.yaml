version: 1
source: config.json of Qwen/Qwen3-235B-A22B
config:
  model_type: qwen3_moe
  num_hidden_layers: 94
  hidden_size: 4096
  vocab_size: 151936
  max_position_embeddings: 40960
  num_attention_heads: 64
  num_key_value_heads: 4
  head_dim: 128
  num_experts: 128
  num_experts_per_tok: 8
  moe_intermediate_size: 1536
checkpoints:
  - names: [Qwen/Qwen3-235B-A22B]
  - names: [Qwen/Qwen3-235B-A22B-FP8]
    quantization_config: {quant_method: fp8, weight_block_size: [128, 128]}
  - names: [nvidia/Qwen3-235B-A22B-NVFP4]
    quantization_config:
      quant_algo: NVFP4
      kv_cache_quant_algo: FP8
  - names: [Qwen/Qwen3-235B-A22B-Instruct-2507, Qwen/Qwen3-235B-A22B-Thinking-2507]
    max_position_embeddings: 262144
