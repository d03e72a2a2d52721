// The settings that a user gives to some of the rows, by name.
#pragma once

#include "gate/result.h"

namespace servefit::gate {

/// `*` stands for any text. Nothing else is special, as row names are full of brackets.
bool matches_wildcard(std::string_view pattern, std::string_view text);

struct RowRule {
  std::string match;  ///< a row's label, its title, its name or its metric
  std::optional<double> threshold;
  std::optional<bool> advisory;
  std::optional<Better> better;
  std::optional<Side> only_on;  ///< the row is declared new, or removed

  bool applies_to(const Row& row) const;
};

struct RowRules {
  double threshold = 0.05;
  bool advisory = false;
  double lost_share = 0;             ///< of requests that a load test may lose
  std::vector<std::string> metrics;  ///< empty: those that the format gates
  std::vector<RowRule> rules;        ///< a later one wins

  /// Sets the row's threshold, weight and direction.
  void apply(Row& row) const;
  bool expects_only(const Row& row, Side side) const;
  /// Settles a row that only `side` has.
  void settle_lone(Row& row, Side side) const;
  /// A warning for each rule that applies to none of the rows.
  std::vector<std::string> idle_rules(const std::vector<Row>& rows) const;
};

}  // namespace servefit::gate
