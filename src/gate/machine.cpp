#include "gate/machine.h"

#include <unistd.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/wording.h"

namespace servefit::gate {
namespace {

// Its distinct lines; empty if the program is missing or fails.
std::string answer_of(std::vector<std::string> arguments) {
  std::string answer;
  try {
    const Captured ran =
        capture_process({.arguments = std::move(arguments), .errors = "/dev/null"}, Seconds{30});
    std::set<std::string_view> seen;
    for (const std::string_view line : split(trim(ran.output), '\n')) {
      if (ran.end.ok() && seen.insert(line).second) add_part(answer, "; ", trim(line));
    }
  } catch (const Unavailable&) {
    return "";
  }
  return answer;
}

std::string processor_name() {
  if (!fs::exists("/proc/cpuinfo")) return "";
  const std::string facts = read_bytes("/proc/cpuinfo", mebibytes(16));
  for (const std::string_view line : split(facts, '\n')) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "";
}

}  // namespace

void describe_machine(RunFacts& run, bool identify) {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  run.host = name.data();
  run.processor = processor_name();
  const auto gpus = [&](const std::string& fields) {
    return run.device.empty() ? ""
                              : answer_of({"nvidia-smi", "--query-gpu=" + fields, "--format=csv,noheader"});
  };
  if (identify) run.identity = trim(answer_of({"hostname", "-I"}) + " " + gpus("pci.bus_id,serial,uuid"));
  if (const std::string names = gpus("name"); !names.empty()) run.device += " (" + names + ")";
}

}  // namespace servefit::gate
