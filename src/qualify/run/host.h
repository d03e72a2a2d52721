// The machine around the GPUs.
#pragma once

#include "qualify/run/tally.h"

namespace servefit::qualify {

/// From the text of /proc/cpuinfo and /proc/meminfo.
Host parse_host(std::string_view cpuinfo, std::string_view meminfo);
Host read_host();

/// A small system file, trimmed; empty if it cannot be read.
std::string system_text(const fs::path& file);

/// How busy the host's CPUs are between one call of add() and the next.
class HostWatch {
 public:
  /// Takes the text of /proc/stat.
  void add(std::string_view stat);
  HostLoad load() const;

 private:
  Tally busy_pct_;
  double total_ = 0;
  double idle_ = 0;
};

}  // namespace servefit::qualify
