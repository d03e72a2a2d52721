# servefit's own gate, which scripts/gate runs: whole runs of the program, start-up included.
version: 1
threshold: 10
pairs: 60
env: {HF_HUB_OFFLINE: 1}

build:
  run: [scripts/servefit, --version]
  artifact: build/servefit

steps:
  - name: start
    kind: benchmark
    run: ["{artifact}", devices]
    timeout: 1min

  - name: plan
    kind: benchmark
    matrix:
      model:
        smoke: [Qwen/Qwen3-32B-FP8]
        full: [Qwen/Qwen3-32B-FP8, Qwen/Qwen3-235B-A22B-FP8, deepseek-ai/DeepSeek-V3]
      gpus: [64, 10000]
    run: ["{artifact}", plan, --model, "{model}", --device, h200_sxm, --gpus, "{gpus}", --isl, 4000, --osl, 500,
          --ttft, 5000, --tpot, 50, --kv-cache, fp8]
    timeout: 1min

  - name: simulate
    kind: benchmark
    run: ["{artifact}", simulate, --model, Llama-3.1-8B, --device, h100_sxm, --workers, 8, --isl, 1024, --osl, 256,
          --rate, 120, --requests, 100000]
    timeout: 1min
