// Whole runs of the program: the memory of a qualification of eight simulated GPUs, short and overnight, and
// the time to merge 1,000 copies of the short one's result.
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

#include "base/document.h"
#include "base/error.h"
#include "qualify/result_file.h"

namespace servefit {
namespace {

struct Measured {
  double wall_s = 0;
  double cpu_s = 0;
  double peak_mib = 0;  ///< of the largest of its processes
};

Measured measure_command(const std::string& command) {
  const auto start = std::chrono::steady_clock::now();
  const int child = ::fork();
  if (child == 0) ::_exit(::execl("/bin/sh", "sh", "-c", (command + " >/dev/null 2>&1").c_str(), nullptr));
  int status = -1;
  rusage used{};
  ::wait4(child, &status, 0, &used);
  if (status != 0) throw Error("this did not exit with status 0: " + command);
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
          seconds(used.ru_utime) + seconds(used.ru_stime), static_cast<double>(used.ru_maxrss) / 1024};
}

Measured simulated_run(const fs::path& folder, std::string_view profile) {
  fs::create_directories(folder / profile);
  return measure_command(
      fmt::format("unset CUDA_VISIBLE_DEVICES; PATH='{0}' STAND_IN='{0}' STAND_IN_SCRIPT='gpus=8 "
                  "product_s=4' SERVEFIT_NVML='{1}' SERVEFIT_CUDA_MODULE='{1}' "
                  "SERVEFIT_CLOCK='{1}' '{2}' qualify run --mode parallel --matrix-size 128 --profile {3} "
                  "--out '{0}/out'",
                  (folder / profile).string(), SERVEFIT_STAND_IN, SERVEFIT_PROGRAM, profile));
}

bool measure_qualify(const fs::path& folder) {
  const Measured standard = simulated_run(folder, "standard");
  const Measured stability = simulated_run(folder, "stability");
  const Measured overnight = simulated_run(folder, "overnight");
  const bool flat = overnight.peak_mib <= stability.peak_mib + 1;
  fmt::print(
      "8 GPUs, peak MiB: standard {:.1f}, stability {:.1f}, overnight {:.1f}; target within 1 of stability: "
      "{}\n",
      standard.peak_mib, stability.peak_mib, overnight.peak_mib, flat ? "met" : "MISSED");

  Node result = read_json(fs::directory_iterator(folder / "standard" / "out")->path() / "result.json");
  for (int i = 0; i < 1000; ++i) {
    const std::string node = fmt::format("node{:04}", i);
    result.set("node", node);
    fs::create_directories(folder / "fleet" / node);
    write_file(folder / "fleet" / node / "result.json", qualify::result_text(result));
  }
  const Measured merge =
      measure_command(fmt::format("'{1}' qualify fleet '{0}/fleet' --nodes 'node[0000-0999]' --json --html "
                                  "'{0}/f.html' --prometheus '{0}/f.prom' --junit '{0}/f.xml'",
                                  folder.string(), SERVEFIT_PROGRAM));
  fmt::print("1,000 nodes of 8 GPUs, every export: {:.2f} s, {:.2f} CPU s, {:.0f} MiB; target 5 s: {}\n",
             merge.wall_s, merge.cpu_s, merge.peak_mib, merge.wall_s <= 5 ? "met" : "MISSED");
  return flat && merge.wall_s <= 5;
}

}  // namespace
}  // namespace servefit

int main() {
  const auto folder =
      std::filesystem::temp_directory_path() / fmt::format("servefit-qualify-bench-{}", ::getpid());
  int status = 1;
  try {
    status = servefit::measure_qualify(folder) ? 0 : 1;
  } catch (const servefit::Error& error) {
    fmt::print("{}\n", error.what());
  }
  std::filesystem::remove_all(folder);
  return status;
}
