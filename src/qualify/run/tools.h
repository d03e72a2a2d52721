// Other programs that a run calls: ipmitool, dcgmi and nvidia-smi.
#pragma once

#include "qualify/capture/ipmi.h"
#include "qualify/run/folder.h"
#include "qualify/run/tally.h"

namespace servefit::qualify {

bool is_on_path(std::string_view program);
/// The id that the table of `dcgmi discovery -l` gives a GPU; empty if it is not there.
std::string dcgm_id(std::string_view listing, std::string_view uuid);

/// Runs one command at a time, under a deadline, while the supervisor goes on.
class Tool {
 public:
  /// `output` is absent if the command failed.
  using Then = std::function<void(const std::optional<std::string>& output)>;

  explicit Tool(const RunFolder& folder);

  /// With a `log`, the output goes to that file of the run's folder.
  void run(const std::vector<std::string>& command, double timeout_s, std::string_view log, Then then);
  Service& service() { return service_; }

 private:
  const RunFolder& folder_;
  Service service_;
};

/// The server's fans and power, from its management controller. A reading that is due while the last is still
/// awaited is left out.
class Bmc {
 public:
  explicit Bmc(const RunFolder& folder) : fans_(folder), power_(folder) {}

  void sample_fans();
  /// At most every `interval_s`. `then` gets only a real reading.
  void sample_power(double interval_s, const std::function<void(double watts)>& then);
  bool reads_power() const { return power_.is_worth_asking(); }

  const FanReading& last_fans() const { return last_fans_; }
  Cooling cooling() const { return {rpm_.mean(), duty_.mean(), duty_.p95()}; }
  std::array<Service*, 2> services() { return {&fans_.tool.service(), &power_.tool.service()}; }

 private:
  struct Sensor {
    explicit Sensor(const RunFolder& folder) : tool(folder) {}
    bool is_worth_asking() const { return answered || tries < 3; }
    bool take_turn(double interval_s);

    Tool tool;
    double next = 0;
    int tries = 0;
    bool answered = false;
  };

  Sensor fans_;
  Sensor power_;
  FanReading last_fans_;
  Tally rpm_;
  Tally duty_;
};

}  // namespace servefit::qualify
