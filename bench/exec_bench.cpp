// The CPU back end against its targets, on one thread and by its CPU time. Each figure is the best of several
// rounds, which alternate with those of its baseline.
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "exec/backend.h"
#include "exec/scaling.h"

namespace servefit::exec {
namespace {

using Job = std::function<void()>;

std::vector<double> best_seconds(const std::vector<Job>& jobs, int rounds) {
  std::vector<double> best(jobs.size(), 1e300);
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      const std::clock_t start = std::clock();
      jobs[i]();
      best[i] = std::min(best[i], static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    }
  }
  return best;
}

float* add_tensor(Tensors& tensors, const char* name, const Spec& spec) {
  tensors.allocate(name, spec);
  tensors.fill(name, {.seed = static_cast<std::uint64_t>(*name)});
  return static_cast<float*>(tensors.at(name).memory.get());
}

bool dispatch_meets_target(const std::shared_ptr<Backend>& cpu) {
  double worst = 0;
  fmt::print("Unfused dispatch (ns an operation, target 10):");
  for (const std::int64_t depth : {10, 160, 1280, 10'240}) {
    const ScalePoint point = measure_point(cpu, Fusion::off, depth, 2'000'000 / depth);
    worst = std::max(worst, point.verified ? point.per_op().value * 1e9 : 1e9);
    fmt::print("  {:.2f} at depth {}", point.per_op().value * 1e9, depth);
  }
  fmt::print("\n");
  return worst <= 10;
}

bool gemm_meets_target(const std::shared_ptr<Backend>& cpu) {
  using Sgemm = int(char, char, std::int64_t, std::int64_t, std::int64_t, float, const float*, std::int64_t,
                    const float*, std::int64_t, float, float*, std::int64_t);
  void* library = nullptr;
  for (const char* file : {"libdnnl.so.2", "libdnnl.so.3"}) {
    if (library == nullptr) library = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
  }
  auto* sgemm = reinterpret_cast<Sgemm*>(dlsym(library, "dnnl_sgemm"));
  if (sgemm == nullptr) throw Unavailable("the CPU back end did not load oneDNN");
  bool met = true;
  for (const std::int64_t m : {16, 128, 1024}) {
    constexpr std::int64_t kSide = 1024;
    const std::int64_t repeats = 1024 / m;
    Tensors tensors(cpu);
    const float* x = add_tensor(tensors, "x", {Type::fp32, {m, kSide}});
    const float* w = add_tensor(tensors, "w", {Type::fp32, {kSide, kSide}});
    float* y = add_tensor(tensors, "y", {Type::fp32, {m, kSide}});
    Executor executor(tensors);
    executor.load({{{Operation::gemm, {"x", "w"}, "y"}}});
    const Job direct = [&] {
      for (std::int64_t i = 0; i < repeats; ++i)
        sgemm('N', 'T', m, kSide, kSide, 1, x, kSide, w, kSide, 0, y, kSide);
    };
    const std::vector<double> times = best_seconds({direct, [&] { executor.run(repeats); }}, 25);
    fmt::print("fp32 GEMM {:>4} x 1024 x 1024: {:.1f} GFLOP/s, {:.1f}% of oneDNN's sgemm (target 95)\n", m,
               2e-9 * kSide * kSide * kSide / times[1], 100 * times[0] / times[1]);
    met = met && times[0] / times[1] >= 0.95;
  }
  return met;
}

// Traffic counts each tensor once, as STREAM does. The bandwidth is the better of memcpy's and a plain sum's.
bool chains_meet_target(const std::shared_ptr<Backend>& cpu) {
  constexpr std::int64_t kBytes = 256 << 20;
  bool met = true;
  for (const Type type : {Type::fp32, Type::bf16}) {
    Tensors tensors(cpu);
    const Spec spec{type, {kBytes * 8 / bits_of(type)}};
    const float* a = add_tensor(tensors, "a", spec);
    const float* b = add_tensor(tensors, "b", spec);
    add_tensor(tensors, "c", spec);
    float* y = add_tensor(tensors, "y", spec);
    Executor plain(tensors);
    Executor gated(tensors);
    plain.load({{{Operation::add, {"a", "b"}, "t"}, {Operation::multiply, {"t", "c"}, "y"}}});
    gated.load({{{Operation::silu, {"a"}, "t"},
                 {Operation::multiply, {"t", "b"}, "t"},
                 {Operation::add, {"t", "c"}, "y"}}});
    const Job sum = [&] {
      for (std::int64_t at = 0; at < kBytes / 4; at += 16) {
        float part[16];
        for (int i = 0; i < 16; ++i) part[i] = a[at + i] + b[at + i];
        std::memcpy(y + at, part, sizeof part);
      }
    };
    const std::vector<double> times = best_seconds(
        {[&] { std::memcpy(y, a, kBytes); }, sum, [&] { plain.run(); }, [&] { gated.run(); }}, 7);
    const double bandwidth = kBytes * std::max(2 / times[0], 3 / times[1]);
    for (const int chain : {2, 3}) {
      const double rate = 4 * kBytes / times[chain];
      fmt::print("{} {:<16}: {:.1f} GB/s, {:.0f}% of {:.1f} GB/s (target 80)\n", name_of(type),
                 chain == 2 ? "(a + b) c" : "silu(a) b + c", rate / 1e9, 100 * rate / bandwidth,
                 bandwidth / 1e9);
      met = met && rate >= 0.8 * bandwidth;
    }
  }
  return met;
}

}  // namespace
}  // namespace servefit::exec

int main() {
  using namespace servefit::exec;
  for (const char* variable : {"SERVEFIT_THREADS", "OMP_NUM_THREADS"}) setenv(variable, "1", 1);
  const auto cpu = open_backend("cpu");
  const bool met[] = {dispatch_meets_target(cpu), gemm_meets_target(cpu), chains_meet_target(cpu)};
  return std::ranges::count(met, false) == 0 ? 0 : 1;
}
