// CPU time of one warm price, and of a pricer's first. Measured prices use $SERVEFIT_TABLES or the fetched
// tables.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "cost/pricer.h"
#include "device/catalogue.h"
#include "tables/fetch.h"

namespace servefit {
namespace {

constexpr double kTableQueryTargetNs = 100;

double cpu_nanoseconds() { return 1e9 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// The best of five rounds, over 1,024 loads from 1 to `most` in scattered order.
double price_nanoseconds(const Pricer& pricer, const Shape& unit, double most) {
  constexpr int loads = 1024;
  constexpr int repeats = 200;
  std::vector<Shape> shapes;
  shapes.reserve(loads);
  for (int i = 0; i < loads; ++i)
    shapes.push_back(scaled(unit, std::round(std::pow(most, i * 397 % loads / double{loads}))));
  double best = 1e300;
  for (int round = 0; round < 5; ++round) {
    const double start = cpu_nanoseconds();
    for (int repeat = 0; repeat < repeats; ++repeat) {
      for (const Shape& shape : shapes) pricer.price(shape);
    }
    best = std::min(best, (cpu_nanoseconds() - start) / (repeats * loads));
  }
  return best;
}

int run_price_bench() {
  const Device device = find_device("h200_sxm");
  const Precision block{Dtype::fp8, Dtype::fp8, Scaling::block};
  const std::vector<std::tuple<const char*, Shape, double>> cases = {
      {"GEMM, measured n and k", Gemm{1, 7168, 2048, block}, 16384},
      {"GEMM, between n and k", Gemm{1, 12800, 5000, block}, 16384},
      {"decode attention", Attention{.cached = 3000, .heads = 16, .kv_heads = 2}, 512},
      {"prefill attention", Attention{.phase = Phase::prefill, .queries = 3000, .heads = 16, .kv_heads = 2},
       16},
      {"MoE", Experts{1, 7168, 2048, 256, 8, 1, 8, true, block}, 16384},
      {"all-reduce", Collective{CollectiveKind::all_reduce, Bytes{14336}, 8}, 16384}};
  const double start = cpu_nanoseconds();
  const auto fitted = make_pricer(device, {.engine = "trtllm"});
  for (const auto& [name, shape, most] : cases) fitted->price(shape);
  fmt::print("Making a fitted pricer and its first prices: {:.1f} ms\n", (cpu_nanoseconds() - start) / 1e6);

  const std::string tables = environment("SERVEFIT_TABLES").value_or(fetched_tables_folder());
  const auto measured = fs::exists(tables)
                            ? make_pricer(device, {.engine = "trtllm", .tables = tables, .strict = true})
                            : nullptr;
  bool met = true;
  fmt::print("{:<24} {:>12} {:>28}\n", "shape", "fitted (ns)", "measured (ns, target 100)");
  for (const auto& [name, shape, most] : cases) {
    const double query = measured ? price_nanoseconds(*measured, shape, most) : 0;
    met = met && query <= kTableQueryTargetNs;
    fmt::print("{:<24} {:>12.0f} {:>28}\n", name, price_nanoseconds(*fitted, shape, most),
               measured ? fmt::format("{:.0f}", query) : "no tables");
  }
  return met ? 0 : 1;
}

}  // namespace
}  // namespace servefit

int main() { return servefit::run_price_bench(); }
