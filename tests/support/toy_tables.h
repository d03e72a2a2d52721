#pragma once

#include <fmt/core.h>

#include "device/catalogue.h"
#include "support/support.h"

namespace servefit::test {

/// A folder of tables for the device "toy": 1 TB/s, 100 TFLOP/s at 16 bits, and nodes of 8 on 100 GB/s links.
class ToyTables {
 public:
  ToyTables()
      : system(scratch.write(
            "toy.yaml",
            "data_dir: data/toy\n"
            "gpu: {mem_bw: 1e12, mem_capacity: 8e10, bfloat16_tc_flops: 1e14, fp8_tc_flops: 2e14}\n"
            "node: {num_gpus_per_node: 8, intra_node_bw: 1e11, inter_node_bw: 1e10}\n")),
        device(find_device(system)) {}

  /// `folder` is "vllm/1.0" in the flat layout, or "gemm/vllm/1.0" in the one by family.
  std::string add(const std::string& folder, const std::string& file, const std::string& text) const {
    return scratch.write(fmt::format("data/toy/{}/{}", folder, file), text);
  }
  std::string add_gemm(const std::string& folder, const std::string& rows) const {
    return add(folder, "gemm_perf.txt", "gemm_dtype,m,n,k,latency\n" + rows);
  }

  /// 16-bit rows at every power of 4, from time(m, n, k) in milliseconds.
  template <class Time>
  void add_gemm_grid(const std::string& folder, Time time) const {
    std::string rows;
    for (double m = 1; m <= 16384; m *= 4) {
      for (double n = 256; n <= 16384; n *= 4) {
        for (double k = 256; k <= 16384; k *= 4)
          rows += fmt::format("bfloat16,{},{},{},{}\n", m, n, k, time(m, n, k));
      }
    }
    add_gemm(folder, rows);
  }

  std::string root() const { return scratch.path().string(); }

  Scratch scratch;
  std::string system;
  Device device;
};

/// Milliseconds: 5 us, the bytes at 800 GB/s and the arithmetic at 70 TFLOP/s.
inline double toy_gemm_ms(double m, double n, double k) {
  return 0.005 + 2 * (n * k + m * k + m * n) / 8e8 + 2 * m * n * k / 7e10;
}

}  // namespace servefit::test
