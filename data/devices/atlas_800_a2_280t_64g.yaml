schema: 1
title: Huawei Atlas 800 A2, 280T
vendor: huawei
generation: ascend_a2
memory_gib: 64
bandwidth_gb_per_s: 1759
matrix_tflops: {fp32: 75, bf16: 245.8, fp16: 280, int8: 560}
vector_tflops: 8
compute_efficiency: 0.7
memory_efficiency: 0.6
launch_us: {matrix: 5, vector: 2, collective: 10}
links:
  - {name: HCCS, devices: 8, gb_per_s: 196, latency_us: 0.5, efficiency: 0.7, mesh: true}
  - {name: network, gb_per_s: 25, latency_us: 1.5, efficiency: 0.7}
notes:
  - A simulator's profile, not a data sheet; its efficiencies and latencies are uncalibrated.
sources:
  - Ascend/msmodeling device profiles (84fec853)
