# A made-up card. Put your data sheet's figures here; docs/devices.md has every key.
schema: 1
name: card
title: Example X1
memory_gib: 96
bandwidth_gb_per_s: 2000
matrix_tflops: {bf16: 400, fp8: 800}   # dense, not "with sparsity"
links:
  - {name: fabric, devices: 8, gb_per_s: 280}   # each way
  - {name: network, gb_per_s: 50}
price: {usd_per_hour: 1.80, date: 2026-06, source: our contract}
