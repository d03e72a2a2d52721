schema: 1
title: NVIDIA A100 SXM 80 GB
vendor: nvidia
generation: ampere
memory_gib: 80
bandwidth_gb_per_s: 2039
matrix_tflops: {fp32: 156, bf16: 312, int8: 624}
vector_tflops: 19.5
watts: 400
links:
  - {name: NVLink, devices: 8, gb_per_s: 300, latency_us: 1}
  - {name: network, gb_per_s: 25, latency_us: 5}
price: {usd_per_hour: 2.50, date: 2026-12, source: "Modal, from an undated list in skypilot-catalog (9a846717)"}
sources:
  - ai-dynamo/aiconfigurator system files (095f58a5)
  - stas00/ml-engineering (744d01e1)
  - gmasse/gpu-specs (578a5d7c)
