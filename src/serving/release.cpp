#include "serving/release.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "base/text.h"

namespace servefit {
namespace {

constexpr double release_number(int major, int minor, int patch = 0) {
  return major * 100 + minor + std::min(patch, 31) / 32.0;
}
constexpr double month_of(int year, int month) { return year + (month - 0.5) / 12; }

struct Landmark {
  Engine engine;
  double number;
  double year;
};

// Roughly when each release, or for TensorRT-LLM its candidates, came into use. Others are placed between
// them.
constexpr std::array<Landmark, 17> kLandmarks = {{
    {Engine::vllm, release_number(0, 2), month_of(2023, 9)},
    {Engine::vllm, release_number(0, 7), month_of(2025, 1)},
    {Engine::vllm, release_number(0, 10), month_of(2025, 7)},
    {Engine::vllm, release_number(0, 10, 2), month_of(2025, 9)},
    {Engine::vllm, release_number(0, 12), month_of(2025, 12)},
    {Engine::vllm, release_number(0, 19), month_of(2026, 4)},
    {Engine::sglang, release_number(0, 1), month_of(2024, 1)},
    {Engine::sglang, release_number(0, 4), month_of(2024, 12)},
    {Engine::sglang, release_number(0, 4, 10), month_of(2025, 7)},
    {Engine::sglang, release_number(0, 5), month_of(2025, 8)},
    {Engine::sglang, release_number(0, 5, 6), month_of(2025, 12)},
    {Engine::sglang, release_number(0, 5, 10), month_of(2026, 4)},
    {Engine::trtllm, release_number(0, 5), month_of(2023, 10)},
    {Engine::trtllm, release_number(0, 21), month_of(2025, 6)},
    {Engine::trtllm, release_number(1, 0), month_of(2025, 7)},
    {Engine::trtllm, release_number(1, 1), month_of(2025, 9)},
    {Engine::trtllm, release_number(1, 3), month_of(2026, 4)},
}};

// The numbers at the start of `text`, each followed by one of `separators`.
std::vector<int> leading_numbers(std::string_view text, std::string_view separators) {
  std::vector<int> numbers;
  for (int value = 0; numbers.size() < 3;) {
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (failure != std::errc{} || value < 0) break;
    numbers.push_back(value);
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    if (text.empty() || separators.find(text[0]) == std::string_view::npos) break;
    text.remove_prefix(1);
  }
  return numbers;
}

}  // namespace

std::optional<double> year_of(const Date& date) {
  if (date.year < 2020 || date.year > 2100 || date.month < 1 || date.month > 12 || date.day < 1 ||
      date.day > 31)
    return {};
  return date.year + (date.month - 1 + (date.day - 1) / 31.0) / 12;
}

std::optional<double> release_year(Engine engine, std::string_view version) {
  for (const std::string_view word : split(version, '-')) {
    const std::vector<int> stamp = leading_numbers(word.size() == 8 ? word : "", ".");
    if (stamp.empty()) continue;
    const Date date = stamp.size() == 1 ? Date{stamp[0] / 10000, stamp[0] / 100 % 100, stamp[0] % 100}
                                        : Date{stamp[0], stamp[1], stamp.size() > 2 ? stamp[2] : 15};
    if (const auto year = year_of(date)) return year;
  }
  if (version.starts_with('v') || version.starts_with('V')) version.remove_prefix(1);
  const std::vector<int> parts = leading_numbers(version, ".");
  if (parts.size() < 2 || parts[0] > 99 || parts[1] > 99) return {};
  const double number = release_number(parts[0], parts[1], parts.size() > 2 ? parts[2] : 0);
  const Landmark* below = nullptr;
  for (const Landmark& mark : kLandmarks) {
    if (mark.engine != engine) continue;
    if (mark.number >= number) {
      return below == nullptr ? mark.year
                              : std::lerp(below->year, mark.year,
                                          (number - below->number) / (mark.number - below->number));
    }
    below = &mark;
  }
  return below->year;
}

}  // namespace servefit
