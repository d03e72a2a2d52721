// Collects Qwen3-0.6B's kernels on one CPU thread, then sets the step times that they predict beside those of
// the model's whole layer stack.
#include <fmt/core.h>
#include <unistd.h>

#include <cmath>

#include "base/document.h"

int main() {
  using namespace servefit;
  const fs::path folder = fs::temp_directory_path() / fmt::format("servefit-collect-{}", getpid());
  fs::create_directories(folder);
  const std::string command = fmt::format(
      "SERVEFIT_THREADS=1 '{0}' collect --backend cpu --model Qwen/Qwen3-0.6B --quick --check --json --out "
      "'{1}' >'{1}/result.json'",
      SERVEFIT_PROGRAM, folder.string());
  bool met = std::system(command.c_str()) == 0;
  if (met) {
    const Node result = read_json(folder / "result.json");
    met = !result.at("checks").items().empty();
    fmt::print(
        "Collected in {:.0f} s\nsequences  tokens  cached  predicted (ms)  measured (ms)  error (target "
        "15%)\n",
        result.at("elapsed_s").number());
    for (const Node& check : result.at("checks").items()) {
      const auto at = [&](const char* key) { return check.at(key).number(); };
      fmt::print("{:>9} {:>7} {:>7} {:>15.1f} {:>14.1f} {:>+6.1f}%\n", at("sequences"), at("tokens"),
                 at("cached"), at("predicted_ms"), at("measured_ms"), at("error_percent"));
      met = met && std::abs(at("error_percent")) <= 15;
    }
  }
  fs::remove_all(folder);
  return met ? 0 : 1;
}
