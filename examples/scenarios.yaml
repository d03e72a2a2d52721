# servefit plan --config examples/scenarios.yaml
schema: 1
gpus: 16
kv_cache: fp8
matrix:
  model: [Qwen/Qwen3-32B-FP8, Llama-3.1-70B]
  device: [h100_sxm, h200_sxm]
  workload:
    - {name: chat, isl: 1024, osl: 256, ttft: 500ms, tpot: 25ms}
    - {name: retrieval, isl: 8000, osl: 500, ttft: 2s, tpot: 40ms}
