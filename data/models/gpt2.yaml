version: 1
source: config.json of openai-community/gpt2
config:
  model_type: gpt2
  n_layer: 12
  n_embd: 768
  vocab_size: 50257
  n_positions: 1024
  n_head: 12
checkpoints:
  - names: [openai-community/gpt2]
