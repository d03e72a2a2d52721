version: 1
source: config.json of google/gemma-3-27b-it
config:
  model_type: gemma3
  num_hidden_layers: 62
  hidden_size: 5376
  num_attention_heads: 32
  num_key_value_heads: 16
  head_dim: 128
  sliding_window: 1024
  intermediate_size: 21504
  mm_tokens_per_image: 256
  vision_config:
    num_hidden_layers: 27
    hidden_size: 1152
    num_attention_heads: 16
    intermediate_size: 4304
    patch_size: 14
    image_size: 896
checkpoints:
  - names: [google/gemma-3-27b-it, google/gemma-3-27b-pt]
