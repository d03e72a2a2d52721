// The parts of the gate's file that describe one command or one step.
#pragma once

#include "base/node.h"
#include "gate/config.h"

namespace servefit::gate {

/// What the top of the file settles for every step.
struct StepDefaults {
  std::vector<std::string> profiles;
  std::string profile;
  double threshold = 0.05;
  int pairs = 30;
  bool has_artifact = false;
};

/// The placeholders that every command has, with empty values.
Variables common_placeholders(bool has_artifact);

Seconds duration_of(const Node& node);
double percent_of(const Node& node, double most);
/// One value or a list; nothing if `node` is null.
std::span<const Node> listed_values(const Node* node);
/// Text whose placeholders are all among `known`.
std::string template_of(const Node& node, const Variables& known);
Variables variables_of(const Node* map, const Variables& known);
Task task_of(const Node& node, const Variables& known);
Step step_of(const Node& node, const StepDefaults& defaults);
/// All profiles unless the step names some.
std::vector<std::string> profiles_of(const Node& step, const StepDefaults& defaults);

}  // namespace servefit::gate
