#include "gate/history.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "stats/percentiles.h"

namespace servefit::gate {
namespace {

constexpr double kApplicationId = 0x53464754;  // "SFGT"
constexpr std::size_t kDriftEnds = 3;

constexpr std::array<const char*, 5> kSchema = {
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, gate TEXT NOT NULL, started TEXT NOT NULL, kind TEXT NOT "
    "NULL,"
    " profile TEXT NOT NULL, host TEXT NOT NULL, machine TEXT NOT NULL, baseline TEXT NOT NULL,"
    " candidate TEXT NOT NULL, verdict TEXT NOT NULL)",
    "CREATE TABLE measurements (run INTEGER NOT NULL REFERENCES runs (id), name TEXT NOT NULL,"
    " unit TEXT NOT NULL, direction TEXT NOT NULL, threshold REAL NOT NULL, baseline REAL, candidate REAL,"
    " verdict TEXT NOT NULL)",
    "CREATE INDEX measurements_by_run ON measurements (run)", "PRAGMA application_id = 0x53464754",
    "PRAGMA user_version = 1"};

double log_median(std::span<const double> logs) {
  std::vector<double> copy(logs.begin(), logs.end());
  return percentile(copy, 50);
}

}  // namespace

History::History(const fs::path& file, std::string gate) : database_(file), gate_(std::move(gate)) {
  const auto value_of = [&](const char* sql) { return database_.query(sql).at(0).at(0).number(); };
  const auto is_blank = [&] { return value_of("SELECT count(*) FROM sqlite_master") == 0; };
  if (is_blank()) {
    database_.transaction([&] {
      if (!is_blank()) return;  // another run was first
      for (const char* statement : kSchema) database_.query(statement);
    });
  }
  if (value_of("PRAGMA application_id") != kApplicationId)
    throw InputError(file.string() + ": this database is not a gate's history; name another file");
  if (value_of("PRAGMA user_version") != 1)
    throw InputError(file.string() + ": this release reads version 1 of the history; upgrade servefit");
}

void History::add(const RunFacts& run, const Result& result) {
  database_.transaction([&] {
    database_.query(
        "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {gate_, run.started, name_of(run.kind), run.profile, run.host, run.processor + "; " + run.device,
         run.revisions.baseline.commit, run.revisions.candidate.commit, name_of(result.verdict())});
    const Node id = database_.query("SELECT last_insert_rowid()").at(0).at(0);
    for (const Row& row : result.rows) {
      database_.query(
          "INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
          {id, row.key(), row.unit, servefit::name_of(row.better), row.threshold, row.median(Side::baseline),
           row.median(Side::candidate), name_of(row.decision.verdict)});
    }
  });
}

std::optional<std::string> History::nightly_baseline(const std::string& profile) {
  const auto rows = database_.query(
      "SELECT CASE verdict WHEN 'pass' THEN candidate ELSE baseline END FROM runs"
      " WHERE gate = ? AND profile = ? AND kind = 'nightly' AND verdict IN ('pass', 'inconclusive', "
      "'regression')"
      " AND (verdict <> 'regression' OR baseline <> candidate) ORDER BY verdict = 'pass' DESC, id DESC LIMIT "
      "1",
      {gate_, profile});
  return rows.empty() ? std::nullopt : std::optional(rows[0][0].text());
}

std::vector<PastRun> History::runs(int most) {
  std::vector<PastRun> found;
  for (const auto& row :
       database_.query("SELECT started, kind, profile, baseline, candidate, verdict FROM runs"
                       " WHERE gate = ? ORDER BY id DESC LIMIT ?",
                       {gate_, most})) {
    found.push_back(
        {row[0].text(), row[1].text(), row[2].text(), {row[3].text(), row[4].text()}, row[5].text()});
  }
  return found;
}

std::vector<Trend> History::trends() {
  const auto rows = database_.query(
      "WITH nightly AS (SELECT * FROM runs WHERE gate = ? AND kind = 'nightly' AND EXISTS (SELECT 1 FROM"
      " measurements WHERE run = id AND measurements.candidate > 0)),"
      " recent AS (SELECT * FROM nightly WHERE (profile, machine) ="
      " (SELECT profile, machine FROM nightly ORDER BY id DESC LIMIT 1) ORDER BY id DESC LIMIT ?)"
      " SELECT id, name, unit, direction, threshold, m.candidate, started, recent.candidate"
      " FROM recent JOIN measurements m ON run = id WHERE m.candidate > 0 AND m.verdict <> 'error'"
      " ORDER BY id DESC, m.rowid",
      {gate_, kTrendLength});
  std::vector<Trend> trends;
  std::map<std::string, std::size_t> places;
  for (const std::vector<Node>& row : rows) {
    if (row[0].number() == rows[0][0].number() && places.try_emplace(row[1].text(), trends.size()).second) {
      trends.push_back({row[1].text(), row[2].text(),
                        row[3].text() == "higher" ? Better::higher : Better::lower, row[4].number()});
    }
    const auto place = places.find(row[1].text());
    if (place == places.end()) continue;
    Trend& trend = trends[place->second];
    if (const auto factor = unit_factor(row[2].text(), trend.unit))
      trend.points.insert(trend.points.begin(), {row[6].text(), row[7].text(), row[5].number() * *factor});
  }
  for (Trend& trend : trends) trend.drift = drift_of(trend);
  return trends;
}

std::optional<double> drift_of(const Trend& trend) {
  if (trend.points.size() < 2 * kDriftEnds) return {};
  std::vector<double> values;
  for (const Trend::Point& point : trend.points)
    values.push_back(trend.better == Better::higher ? -std::log(point.value) : std::log(point.value));
  const std::span<const double> logs = values;
  const double loss = log_median(logs.last(kDriftEnds)) - log_median(logs.first(kDriftEnds));
  const double p = rank_sum_test(logs.last(logs.size() / 2), logs.first(logs.size() / 2)).p_greater;
  return loss > std::log1p(trend.threshold) && p <= 0.05 ? std::optional(loss) : std::nullopt;
}

std::vector<std::string> drift_warnings(const std::vector<Trend>& trends, const std::vector<Row>& rows) {
  std::vector<std::string> warnings;
  for (const Trend& trend : trends) {
    const auto tripped = [&](const Row& row) {
      return row.decision.verdict == Verdict::regression && row.key() == trend.key;
    };
    if (!trend.drift || std::ranges::any_of(rows, tripped)) continue;
    warnings.push_back(fmt::format(
        "{} has drifted {:.1f}% worse over {} nightly runs; to tell code from machine, run with --baseline "
        "{:.12}",
        trend.key, 100 * std::expm1(*trend.drift), trend.points.size(), trend.points.front().commit));
  }
  return warnings;
}

}  // namespace servefit::gate
