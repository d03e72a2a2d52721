schema: 1
name: old_cpu
title: "AMD EPYC"
vendor: cpu
memory_mib: 24102
bandwidth_gb_per_s: 23.91
matrix_tflops:
  bf16: 0.1095
  int8: 0.1039
compute_efficiency: 0.8
memory_efficiency: 0.8
devices_per_node: 1
notes:
  - "Rates are the best that library kernels reached, not a data sheet's."
sources:
  - "servefit collect, with oneDNN 2.6.3"
