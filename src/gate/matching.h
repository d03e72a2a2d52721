// Sets two sides' results next to each other, and refuses whatever is not like for like.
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

/// How two workloads differ; empty if they do not.
std::string work_difference(const std::vector<WorkParameter>& a, const std::vector<WorkParameter>& b);

/// One side's files as one. Their samples add up, and a summary counts as one.
ResultFile pool_results(std::vector<ResultFile> files);

/// A row like `model` for each gated figure of either side. Those that can be compared are open, and have
/// samples in one unit, all finite and above zero. There is always one row at least.
std::vector<Row> match_results(const Both<ResultFile>& files, const RowRules& rules, const Row& model = {});

/// How many of the rows can fail the run with a regression.
std::size_t blocking_rows(const std::vector<Row>& rows);

}  // namespace servefit::gate
