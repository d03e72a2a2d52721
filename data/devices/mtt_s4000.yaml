schema: 1
title: Moore Threads MTT S4000
vendor: moore_threads
memory_gib: 48
bandwidth_gb_per_s: 768
matrix_tflops: {fp32: 50, bf16: 100, int8: 200}
vector_tflops: 25
links:
  - {name: MTLink, devices: 8, gb_per_s: 120, latency_us: 1}
notes:
  - MTLink is quoted as 240 GB/s with no direction; this takes the lower reading.
sources:
  - press reports at io-tech.fi (2023-12) and techpowerup.com
