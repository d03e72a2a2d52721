#include "api/calibrate.h"
#include "api/collect.h"
#include "api/command.h"
#include "api/completion.h"
#include "api/devices.h"
#include "api/estimate.h"
#include "api/gate.h"
#include "api/graph.h"
#include "api/model.h"
#include "api/plan.h"
#include "api/qualify.h"
#include "api/simulate.h"
#include "api/split.h"
#include "api/tables.h"
#include "api/trace.h"
#include "api/validate.h"

namespace servefit {

std::vector<Command> commands() {
  std::vector<Command> all;
  all.push_back(plan_command());
  all.push_back(estimate_command());
  all.push_back(simulate_command());
  all.push_back(split_command());
  all.push_back(validate_command());
  all.push_back(calibrate_command());
  all.push_back(model_command());
  for (Command& command : tables_commands()) all.push_back(std::move(command));
  for (Command& command : qualify_commands()) all.push_back(std::move(command));
  all.push_back(collect_command());
  for (Command& command : graph_commands()) all.push_back(std::move(command));
  all.push_back(trace_command());
  for (Command& command : gate_commands()) all.push_back(std::move(command));
  all.push_back(devices_command());
  all.push_back(completion_command());
  return all;
}

}  // namespace servefit
