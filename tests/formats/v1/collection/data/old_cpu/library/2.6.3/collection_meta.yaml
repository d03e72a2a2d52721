schema: 1
note: "Library kernels run by servefit's executor, not an inference engine's own."
runtime:
  framework: library
  version: "2.6.3"
device:
  name: "AMD EPYC"
  uuid: ""
  pci_bus_id: ""
  processors: 2
  cache_bytes: 33554432
  versions: "oneDNN 2.6.3"
tables:
  gemm_perf:
    status: partial
  context_attention_perf:
    status: partial
  generation_attention_perf:
    status: partial
  moe_perf:
    status: partial
  scale_matrix_perf:
    status: partial
  nccl_perf:
    status: partial
