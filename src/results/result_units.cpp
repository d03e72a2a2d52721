#include <array>

#include "base/text.h"
#include "results/result_file.h"

namespace servefit {
namespace {

struct KnownUnit {
  std::string_view name;
  std::string_view base;
  double size = 1;
};

constexpr auto kKnownUnits = std::to_array<KnownUnit>({
    {"ns", "s", 1e-9},    {"us", "s", 1e-6},      {"µs", "s", 1e-6},       {"μs", "s", 1e-6},
    {"ms", "s", 1e-3},    {"sec", "s", 1},        {"seconds", "s", 1},     {"min", "s", 60},
    {"h", "s", 3600},     {"bytes", "B", 1},      {"kB", "B", 1e3},        {"MB", "B", 1e6},
    {"GB", "B", 1e9},     {"TB", "B", 1e12},      {"KiB", "B", 0x1p10},    {"MiB", "B", 0x1p20},
    {"GiB", "B", 0x1p30}, {"GFLOP", "FLOP", 1e9}, {"TFLOP", "FLOP", 1e12},
});

KnownUnit known_unit(std::string_view name) {
  name = trim(name);
  for (const KnownUnit& unit : kKnownUnits) {
    if (unit.name == name) return unit;
  }
  return {name, name};
}

// "GB/s" is a quantity over another; "ms" is over nothing.
std::pair<KnownUnit, KnownUnit> unit_parts(std::string_view unit) {
  const std::size_t slash = unit.find('/');
  return {known_unit(unit.substr(0, slash)),
          known_unit(slash == std::string::npos ? "" : unit.substr(slash + 1))};
}

}  // namespace

std::string_view name_of(Better better) {
  constexpr std::array<std::string_view, 3> names = {"lower", "higher", "none"};
  return names[static_cast<std::size_t>(better)];
}

std::optional<Better> better_for_unit(std::string_view unit) {
  const auto [above, below] = unit_parts(unit);
  if (below.base == "s") return Better::higher;
  if (above.base == "s" || above.base == "B") return Better::lower;
  return {};
}

std::optional<double> unit_factor(std::string_view from, std::string_view to) {
  if (from == to) return 1;
  const auto [from_above, from_below] = unit_parts(from);
  const auto [to_above, to_below] = unit_parts(to);
  if (from_above.base != to_above.base || from_below.base != to_below.base) return {};
  return from_above.size / to_above.size * to_below.size / from_below.size;
}

}  // namespace servefit
