#include "gate/row_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"

namespace servefit::gate {

bool matches_wildcard(std::string_view pattern, std::string_view text) {
  const std::vector<std::string_view> parts = split(pattern, '*');
  if (parts.size() == 1) return pattern == text;
  if (!text.starts_with(parts.front())) return false;
  text.remove_prefix(parts.front().size());
  for (const std::string_view part : std::span(parts).subspan(1, parts.size() - 2)) {
    const std::size_t at = text.find(part);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + part.size());
  }
  return text.ends_with(parts.back());
}

bool RowRule::applies_to(const Row& row) const {
  return matches_wildcard(match, row.name) || matches_wildcard(match, row.metric) ||
         matches_wildcard(match, row.title()) || matches_wildcard(match, row.label());
}

void RowRules::apply(Row& row) const {
  row.threshold = threshold;
  row.advisory = advisory;
  for (const RowRule& rule : rules) {
    if (!rule.applies_to(row)) continue;
    row.threshold = rule.threshold.value_or(row.threshold);
    row.advisory = rule.advisory.value_or(row.advisory);
    row.better = rule.better.value_or(row.better);
  }
}

bool RowRules::expects_only(const Row& row, Side side) const {
  return std::ranges::any_of(
      rules, [&](const RowRule& rule) { return rule.only_on == side && rule.applies_to(row); });
}

void RowRules::settle_lone(Row& row, Side side) const {
  const Verdict declared = side == Side::candidate ? Verdict::added : Verdict::removed;
  if (expects_only(row, side)) return row.settle(declared, "");
  row.settle(Verdict::error, fmt::format("only the {} has this row; if that is meant, declare it {}",
                                         name_of(side), name_of(declared)));
}

std::vector<std::string> RowRules::idle_rules(const std::vector<Row>& rows) const {
  std::vector<std::string> warnings;
  for (const RowRule& rule : rules) {
    if (std::ranges::none_of(rows, [&](const Row& row) { return rule.applies_to(row); }))
      warnings.push_back(quote(rule.match) + " matches no row, so its settings had no effect");
  }
  return warnings;
}

}  // namespace servefit::gate
