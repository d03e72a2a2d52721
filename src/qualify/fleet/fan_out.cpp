#include "qualify/fleet/fan_out.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/document.h"
#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "qualify/capture/readers.h"
#include "qualify/run/folder.h"

namespace servefit::qualify {
namespace {

constexpr Seconds kSinfoTimeout{60};
/// Time for the nodes to restore their clocks.
constexpr int kNodeGraceSeconds = 120;

std::vector<std::string> schedulable_nodes(const std::vector<std::string>& nodes,
                                           std::vector<std::string>& warnings) {
  const Captured sinfo = capture_process(
      {.arguments = {"sinfo", "--all", "--noheader", "--Node", "--format=%N %t"}}, kSinfoTimeout);
  if (!sinfo.end.ok())
    throw Unavailable(fmt::format("sinfo {}: {}", sinfo.end.describe(), quote(trim(sinfo.output))));
  std::map<std::string_view, std::string_view> states;
  for (std::string_view rest = sinfo.output, line; take_line(rest, line);)
    states[before(line, " ")] = trim(after(line, " "));
  std::vector<std::string> ready;
  std::map<std::string_view, std::vector<std::string>> others;
  for (const std::string& node : nodes) {
    const std::string_view state = states.try_emplace(node, "unknown").first->second;
    bool out = state.ends_with('*');  // not responding
    for (const char* start : {"down", "drain", "drng", "fail", "futr", "inval", "unk"})
      out = out || state.starts_with(start);
    (out ? others[state] : ready).push_back(node);
  }
  for (const auto& [state, names] : others)
    warnings.push_back(fmt::format("left out, as Slurm has them {}: {}", state, joined(names)));
  return ready;
}

std::string own_program() {
  std::error_code ignored;
  const fs::path self = fs::read_symlink("/proc/self/exe", ignored);
  return self.filename() == "servefit" ? self.string() : "servefit";
}

Node only(Node item) {
  Node list = Node::list();
  list.push(std::move(item));
  return list;
}

Node pinned_to(const std::string& node) {
  const Node field = Node::map({{"key", "metadata.name"}, {"operator", "In"}, {"values", only(node)}});
  const Node terms = Node::map({{"nodeSelectorTerms", only(Node::map({{"matchFields", only(field)}}))}});
  return Node::map(
      {{"nodeAffinity", Node::map({{"requiredDuringSchedulingIgnoredDuringExecution", terms}})}});
}

Node job_container(const FanOut& fan_out, const KubernetesOptions& options, const std::string& node) {
  Node command =
      Node::list_of(std::vector<std::string>{fan_out.program.empty() ? "servefit" : fan_out.program,
                                             "qualify", "run", "--node", node, "--out", "/results/" + node});
  for (const std::string& word : fan_out.run_arguments) {
    std::string literal;  // Kubernetes expands $(NAME) in a command, and reads $$ as $
    for (const char c : word) literal.append(c == '$' ? 2 : 1, c);
    command.push(literal);
  }
  // The note of locked clocks must outlive the pod.
  const Node cache = Node::map({{"name", "SERVEFIT_CACHE"}, {"value", "/results/" + node + "/cache"}});
  Node container =
      Node::map({{"name", "qualify"},
                 {"image", options.image},
                 {"command", command},
                 {"env", only(cache)},
                 {"volumeMounts", only(Node::map({{"name", "results"}, {"mountPath", "/results"}}))}});
  if (options.gpus_per_node > 0)
    container.append("resources",
                     Node::map({{"limits", Node::map({{"nvidia.com/gpu", options.gpus_per_node}})}}));
  if (options.privileged) container.append("securityContext", Node::map({{"privileged", true}}));
  return container;
}

}  // namespace

SlurmRound run_through_slurm(const FanOut& fan_out, const fs::path& parent,
                             const std::vector<std::string>& srun_arguments, Seconds deadline,
                             const Progress& progress) {
  SlurmRound round;
  const std::vector<std::string> nodes = schedulable_nodes(fan_out.nodes, round.warnings);
  if (nodes.empty()) throw Unavailable("Slurm can run on none of the nodes: " + joined(round.warnings, "; "));
  round.folder = make_dated_folder(fs::absolute(parent), "fleet");
  write_file(round.folder / "nodes.txt", joined(fan_out.nodes, "\n") + "\n");
  write_file(round.folder / "started.txt", joined(nodes, "\n") + "\n");
  const fs::path log = round.folder / "srun.log";
  ProcessOptions srun{
      .arguments = {"srun", "--job-name=servefit-qualify",
                    "--nodelist=" + (round.folder / "started.txt").string(),
                    fmt::format("--nodes={}", nodes.size()), fmt::format("--ntasks={}", nodes.size()),
                    "--ntasks-per-node=1", "--kill-on-bad-exit=0", "--no-kill", "--wait=0", "--label"},
      .output = log,
      .grace = Seconds{kNodeGraceSeconds}};
  if (!environment("SLURM_JOB_ID")) srun.arguments.emplace_back("--exclusive");
  srun.arguments.insert(srun.arguments.end(), srun_arguments.begin(), srun_arguments.end());
  srun.arguments.insert(srun.arguments.end(),
                        {"/bin/sh", "-c", R"(exec "$@" --out "$0/$SLURMD_NODENAME")", round.folder.string(),
                         fan_out.program.empty() ? own_program() : fan_out.program, "qualify", "run"});
  srun.arguments.insert(srun.arguments.end(), fan_out.run_arguments.begin(), fan_out.run_arguments.end());

  const StopSignals signals;
  Process child(srun);
  std::optional<ProcessEnd> end;
  for (double waited = 0;
       !(end = child.wait(Seconds{0.25})) && waited < deadline.value && StopSignals::received() == 0;
       waited += 0.25) {
    if (progress)
      progress(
          fmt::format("srun on {}, {:.0f} s", counted(static_cast<double>(nodes.size()), "node"), waited),
          waited / deadline.value);
  }
  if (!end) {
    round.warnings.emplace_back(StopSignals::received() != 0 ? "srun was stopped by a signal"
                                                             : "srun was stopped at --deadline");
    child.stop();
  } else if (!end->ok()) {
    round.warnings.push_back(fmt::format("srun {}; its output is in {}", end->describe(), log.string()));
  }
  return round;
}

std::string kubernetes_jobs(const FanOut& fan_out, const KubernetesOptions& options) {
  const Node labels = Node::map({{"app.kubernetes.io/name", "servefit-qualify"}});
  const Node volume =
      Node::map({{"name", "results"}, {"persistentVolumeClaim", Node::map({{"claimName", options.claim}})}});
  std::string text;
  for (std::size_t i = 0; i < fan_out.nodes.size(); ++i) {
    const std::string& node = fan_out.nodes[i];
    const Node pod =
        Node::map({{"restartPolicy", "Never"},
                   {"terminationGracePeriodSeconds", kNodeGraceSeconds},
                   {"affinity", pinned_to(node)},
                   // Nodes are often tainted or cordoned until they have passed.
                   {"tolerations", only(Node::map({{"operator", "Exists"}, {"effect", "NoSchedule"}}))},
                   {"containers", only(job_container(fan_out, options, node))},
                   {"volumes", only(volume)}});
    const Node spec =
        Node::map({{"backoffLimit", 0},
                   {"template", Node::map({{"metadata", Node::map({{"labels", labels}})}, {"spec", pod}})}});
    const Node metadata = Node::map(
        {{"name", fmt::format("qualify-{}-{}", i, name_key(node).substr(0, 40))}, {"labels", labels}});
    text +=
        "---\n" + to_yaml_text(Node::map(
                      {{"apiVersion", "batch/v1"}, {"kind", "Job"}, {"metadata", metadata}, {"spec", spec}}));
  }
  return text;
}

}  // namespace servefit::qualify
