schema: 1
title: NVIDIA H100 SXM
vendor: nvidia
generation: hopper
memory_mib: 81559
bandwidth_gb_per_s: 3350
matrix_tflops: {fp32: 494.5, bf16: 989, fp8: 1979, int8: 1979}
vector_tflops: 67
watts: 700
links:
  - {name: NVLink, devices: 8, gb_per_s: 450, latency_us: 1}
  - {name: network, gb_per_s: 50, latency_us: 5}
price: {usd_per_hour: 3.95, date: 2026-12, source: "Modal, from an undated list in skypilot-catalog (9a846717)"}
sources:
  - ai-dynamo/aiconfigurator system files (095f58a5)
  - stas00/ml-engineering (744d01e1)
  - SemiAnalysisAI/InferenceX-app (77ca49a6)
