schema: 1
model: Qwen3-8B
isl: 1000
osl: 200
matrix: {device: [h100_sxm, l40s]}
scenarios:
  - {name: small, gpus: 2}
