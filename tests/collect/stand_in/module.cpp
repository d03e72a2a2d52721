// Four simulated GPUs that compute nothing. A call takes 2 us, and then its products at 500 TFLOP/s or its
// operands' bytes at 2 TB/s, whichever is longer. An all-reduce moves its tensor at 100 GB/s.
// With $SIMULATED_NO_GROUPS set, no two of them can be joined.
#include <cstdlib>

#include "exec/module.h"

namespace servefit::exec {
namespace {

Seconds simulated_time(const Call& call) {
  auto bytes = static_cast<double>(call.output.spec.bytes());
  if (call.operation == Operation::all_reduce) return microseconds(2) + Seconds{bytes / 100e9};
  for (const Operand& input : call.inputs) bytes += static_cast<double>(input.spec.bytes());
  bytes += static_cast<double>(call.output.spec.bytes() * std::ssize(call.chain));
  std::int64_t terms = call.operation == Operation::gemm ? call.inputs[0].spec.columns() : 0;
  if (call.operation == Operation::attention) terms = call.inputs[1].spec.shape[1];
  const auto flops = static_cast<double>(2 * terms * call.output.spec.elements());
  return microseconds(2) + Seconds{std::max(flops / 500e12, bytes / 2e12)};
}

struct SimulatedProgram : Program {
  Seconds once;
  void run(std::int64_t /*times*/) override {}
  Timing time(std::int64_t times) override { return {once * static_cast<double>(times)}; }
};

struct SimulatedGpu : Backend {
  DeviceInfo info() override {
    return {"Simulated GPU", "GPU-0", "", 90, 100, free_bytes(), 1 << 20, "cuBLASLt 1.2.3"};
  }
  std::int64_t free_bytes() override { return std::int64_t{80} << 30; }
  std::string refusal(Operation /*operation*/, Type type) override {
    return type == Type::nvfp4 ? "too old" : "";
  }
  void* allocate(std::int64_t /*bytes*/) override { return this; }
  void release(void* /*data*/) noexcept override {}
  void copy_in(void* /*to*/, const void* /*host*/, std::int64_t /*bytes*/) override {}
  void copy_out(void* /*host*/, const void* /*from*/, std::int64_t /*bytes*/) override {}
  void fill(const Operand& /*tensor*/, Pattern /*pattern*/) override {}
  std::uint64_t mismatches(const Operand& /*tensor*/, const void* /*expected*/,
                           Pattern /*pattern*/) override {
    return 0;
  }
  std::unique_ptr<Program> compile(std::span<const Call> calls) override {
    auto program = std::make_unique<SimulatedProgram>();
    for (const Call& call : calls) program->once += simulated_time(call);
    return program;
  }
};

struct SimulatedHost : Module {
  int device_count() override { return 4; }
  std::vector<std::unique_ptr<Backend>> open(std::span<const int> devices) override {
    if (devices.size() > 1 && std::getenv("SIMULATED_NO_GROUPS") != nullptr) throw Unavailable("NCCL failed");
    std::vector<std::unique_ptr<Backend>> ranks(devices.size());
    for (auto& rank : ranks) rank = std::make_unique<SimulatedGpu>();
    return ranks;
  }
};

}  // namespace
}  // namespace servefit::exec

extern "C" servefit::exec::Module* servefit_module_1() {
  static servefit::exec::SimulatedHost host;
  return &host;
}
