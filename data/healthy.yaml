# What healthy cards have been measured to reach, for `servefit qualify`: dense TFLOP/s by format, and GB/s of memory
# traffic. The products are the best cases of short runs, so a long, power-capped load is lower.
# `reported` holds the names that the driver gives a card, where the catalogue does not know them.
# Sources: stas00/ml-engineering (compute/accelerator) for the products; Dao-AILab/quack (hadamard_roofline_analysis.md)
# for the H100's memory; a gpu-burn log in microsoft/superbenchmark for the A100's fp64.
schema: 1
cards:
  a100_sxm:
    reported: [NVIDIA A100-SXM4-80GB]
    rates: {bf16: 271, fp64: 17}
  a100_pcie:
    reported: [NVIDIA A100 80GB PCIe]
    rates: {bf16: 253}
  h100_sxm:
    reported: [NVIDIA H100 80GB HBM3]
    rates: {bf16: 794.5, fp8: 1403, memory: 3000}
  h200_sxm:
    rates: {bf16: 794.5, fp8: 1453}
  b200_sxm:
    rates: {bf16: 1745, fp8: 3433}
  b300_sxm:
    reported: [NVIDIA B300 SXM6 AC]
    rates: {bf16: 1769, fp8: 3353}
  gb200:
    rates: {bf16: 1822, fp8: 3616}
  rtx_pro_6000_server:
    reported: [NVIDIA RTX PRO 6000 Blackwell Server Edition]
  rtx_pro_6000_workstation:
    reported: [NVIDIA RTX PRO 6000 Blackwell Workstation Edition]
