// Runs each entry of scale.yaml at its usual size and at ten times that, and prints a Markdown table of CPU
// time and peak memory. With an argument, only the entries whose names hold it.
#include <fmt/core.h>

#include "base/document.h"
#include "base/text.h"
#include "base/unfinished.h"
#include "usage.h"

namespace servefit {
namespace {

// Ten times the input may cost twice that, which leaves room for sorting and for the processor's caches.
constexpr double kMostGrowth = 20;
// Below this, noise decides.
constexpr double kLeastJudgedMs = 100;

Usage usage_at(const Node& scale, const Node& entry, std::int64_t size) {
  const StagingFolder folder(fs::temp_directory_path(), fs::temp_directory_path());
  const auto run = [&](const std::string& script) {
    return usage_of({"/bin/sh", "-ec", "cd \"$1\"; PATH=${2%/*}:$PATH source=$3 n=$4; eval \"$5\"; " + script,
                     "sh", folder.path(), SERVEFIT_PROGRAM, SERVEFIT_SOURCE_DIR, std::to_string(size),
                     scale.at("shared").text()});
  };
  if (const Node* make = entry.find("make")) run(make->text());
  const std::string command = "exec servefit " + entry.at("run").text();
  Usage best = run(command);
  for (int again = 0; again < 2 && best.cpu_ms < 500; ++again)
    best.cpu_ms = std::min(best.cpu_ms, run(command).cpu_ms);
  return best;
}

bool grows_as_needed(const Node& scale, const Node& entry) {
  entry.allow_keys({"name", "usual", "of", "make", "run"});
  const std::int64_t size = entry.at("usual").integer(1, 1'000'000'000);
  const Usage usual = usage_at(scale, entry, size);
  const Usage large = usage_at(scale, entry, 10 * size);
  const bool met = large.cpu_ms <= std::max(kLeastJudgedMs, kMostGrowth * usual.cpu_ms) &&
                   large.peak_mib <= kMostGrowth * usual.peak_mib;
  fmt::print("| `{}` | {} {} | {:.3f} | {:.3f} | {:.0f} | {:.0f} |{}\n", entry.at("name").text(),
             format_count(static_cast<double>(size)), entry.at("of").text(), usual.cpu_ms / 1e3,
             large.cpu_ms / 1e3, usual.peak_mib, large.peak_mib, met ? "" : " MISSED");
  static_cast<void>(std::fflush(stdout));
  return met;
}

}  // namespace
}  // namespace servefit

int main(int argc, char** argv) {
  servefit::end_cleanly_on_signals();
  const servefit::Node scale = servefit::read_document(SERVEFIT_SOURCE_DIR "/bench/scale.yaml");
  fmt::print(
      "| Command | Usual input | CPU s | at 10× | MiB | at 10× |\n| --- | --- | --- | --- | --- | --- |\n");
  int status = 0;
  for (const servefit::Node& entry : scale.at("entries").items()) {
    if (argc > 1 && entry.at("name").text().find(argv[1]) == std::string::npos) continue;
    try {
      if (!servefit::grows_as_needed(scale, entry)) status = 1;
    } catch (const servefit::Error& error) {
      fmt::print("{}: {:.300}\n", entry.at("name").text(), error.what());
      status = 1;
    }
  }
  return status;
}
