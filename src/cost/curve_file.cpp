#include "cost/curve_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace servefit {
namespace {

constexpr std::string_view kCurveFormat = "servefit-curves";
constexpr int kCurveFormatVersion = 1;
constexpr std::string_view kRefit = "; write the file again with `servefit tables fit`";

bool is_blank(char letter) { return letter == ' ' || letter == '\n' || letter == '\t' || letter == '\r'; }

/// Takes the next word, passing comments. Empty at the end.
std::string_view next_word(std::string_view& text) {
  while (!text.empty() && (is_blank(text.front()) || text.front() == '#')) {
    text.remove_prefix(text.front() == '#' ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
  }
  const std::string_view word(text.begin(), std::ranges::find_if(text, is_blank));
  text.remove_prefix(word.size());
  return word;
}

CurveLabel parse_label(std::string_view line) {
  CurveLabel label;
  next_word(line);
  for (std::string* field : {&label.device, &label.engine, &label.version}) *field = next_word(line);
  const std::string_view family = next_word(line);
  const auto names = family_names();
  const auto found = std::ranges::find(names, family);
  label.variant.family = static_cast<KernelFamily>(found - names.begin());
  if (found == names.end() || lattices_of(label.variant.family).empty()) {
    throw InputError("unknown kernel family " + quote(family));
  }
  label.variant.stored = parse_dtype(next_word(line));
  label.variant.compute = parse_dtype(next_word(line));
  const std::string_view flavour = next_word(line);
  while (flavour_name(label.variant) != flavour) {
    if (++label.variant.flavour == KernelVariant::kFlavours)
      throw InputError("unknown flavour " + quote(flavour));
  }
  label.replaced = parse_integer(next_word(line), 0, INT32_MAX);
  return label;
}

/// Three significant digits, as short as they can be written.
std::string knot_text(float value) {
  const double time = std::exp2(value);
  if (time < 999.5) return fmt::format("{:.3g}", time);
  const int power = static_cast<int>(std::log10(time)) - 2;
  const auto digits = std::lround(time / std::pow(10, power));
  return power == 1 ? fmt::format("{}0", digits) : fmt::format("{}e{}", digits, power);
}

std::string describe_lattices(KernelFamily family) {
  std::string text;
  for (const Lattice& lattice : lattices_of(family)) {
    text += fmt::format("# {} over {}; log2 of the knots:", name_of(family), lattice.axes);
    for (std::size_t axis = 0; axis < kLatticeAxes && lattice.strides[axis] > 0; ++axis) {
      if (axis > 0) text += " /";
      for (const double knot : lattice.knots[axis]) text += fmt::format(" {}", knot);
    }
    text += '\n';
  }
  return text;
}

std::string one_word(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return is_blank(letter) || letter == '#'; }, '_');
  return text;
}

}  // namespace

Curve StoredCurve::parse() const {
  const auto fault = [&](std::string_view cause) {
    return InputError(fmt::format("{}:{}: {}{}", file, line, cause, kRefit));
  };
  Curve curve{lattices_of(label.variant.family), {}};
  std::string_view rest = numbers;
  for (const Lattice& lattice : curve.lattices) {
    for (std::size_t knot = 0; knot < lattice.size; ++knot) {
      const std::string_view word = next_word(rest);
      if (word.empty()) throw fault("the curve has too few times");
      float time = 0;
      const auto* end = std::from_chars(word.data(), word.data() + word.size(), time).ptr;
      if (end != word.data() + word.size() || !(time > 0 && time < 1e20))
        throw fault(quote(word) + " is not a time");
      const float value = std::log2(time);
      for (std::size_t axis = 0; axis < kLatticeAxes; ++axis) {
        const std::size_t stride = lattice.strides[axis];
        const bool follows = stride > 0 && knot / stride % lattice.knots[axis].size() > 0;
        if (follows && value < curve.values[curve.values.size() - stride])
          throw fault("time falls as work grows, at " + quote(word));
      }
      curve.values.push_back(value);
    }
  }
  if (!next_word(rest).empty()) throw fault("the curve has too many times");
  return curve;
}

std::vector<StoredCurve> index_curves(std::string_view text, std::string_view name) {
  std::string_view rest = text;
  if (next_word(rest) != kCurveFormat)
    throw InputError(fmt::format("{}: not a file of curves{}", name, kRefit));
  if (const std::string_view version = next_word(rest); version != std::to_string(kCurveFormatVersion)) {
    throw InputError(
        fmt::format("{}: format version {} is not {}{}", name, quote(version), kCurveFormatVersion, kRefit));
  }
  std::vector<StoredCurve> curves;
  const char* const end = text.data() + text.size();
  for (int line = 1; !text.empty(); ++line) {
    const std::string_view row = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(row.size() + 1, text.size()));
    if (!trim(row).starts_with("curve ")) continue;
    if (!curves.empty()) curves.back().numbers = {curves.back().numbers.data(), row.data()};
    try {
      curves.push_back({parse_label(row), {text.data(), end}, name, line});
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}{}", name, line, error.what(), kRefit));
    }
  }
  if (curves.empty()) throw InputError(fmt::format("{}: the file has no curves{}", name, kRefit));
  return curves;
}

std::string to_curve_text(const std::vector<LabelledCurve>& curves) {
  std::string text = fmt::format("{} {}\n", kCurveFormat, kCurveFormatVersion);
  text +=
      "# curve DEVICE ENGINE VERSION FAMILY STORED COMPUTE FLAVOUR REPLACED, then microseconds at each "
      "knot.\n";
  std::set<KernelFamily> described;
  for (const auto& [label, curve] : curves) {
    const KernelVariant& variant = label.variant;
    if (described.insert(variant.family).second) text += describe_lattices(variant.family);
    text += fmt::format("curve {} {} {} {} {} {} {} {}\n", one_word(label.device), label.engine,
                        one_word(label.version), name_of(variant.family), name_of(variant.stored),
                        name_of(variant.compute), flavour_name(variant), label.replaced);
    auto value = curve.values.begin();
    for (const Lattice& lattice : curve.lattices) {
      const std::size_t row = lattice.strides[2] > 0 ? lattice.strides[0] : lattice.size;
      for (std::size_t knot = 1; knot <= lattice.size; ++knot)
        text += knot_text(*value++) + (knot % row == 0 ? "\n" : " ");
    }
  }
  return text;
}

}  // namespace servefit
