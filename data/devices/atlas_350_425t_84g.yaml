schema: 1
title: Huawei Atlas 350, 84 GiB
vendor: huawei
generation: ascend_350
memory_gib: 84
bandwidth_gb_per_s: 1539
matrix_tflops: {fp32: 189, bf16: 378, fp8: 756, int8: 756, mxfp4: 1512}
vector_tflops: 24
compute_efficiency: 0.9
memory_efficiency: 0.8
launch_us: {matrix: 5, vector: 2, collective: 5}
devices_per_node: 16
links:
  - {name: card mesh, devices: 4, gb_per_s: 159, latency_us: 1.5, efficiency: 0.85, mesh: true}
  - {name: PCIe, devices: 8, gb_per_s: 32, latency_us: 3, efficiency: 0.56}
  - {name: across CPUs, devices: 16, gb_per_s: 24, latency_us: 4.5, efficiency: 0.525}
notes:
  - A simulator's profile, not a data sheet; its efficiencies and latencies are uncalibrated.
sources:
  - Ascend/msmodeling device profiles (84fec853)
