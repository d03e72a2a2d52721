#include "gate/revisions.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace servefit::gate {
namespace {

constexpr std::size_t kShortCommit = 12;

struct Resolver {
  const Config& config;
  const Repository& repository;

  // A ref on another remote is never looked for here, where a branch of that name may be the fork's own.
  void baseline(Revision& side, const std::string& target) const {
    const std::string& other = config.baseline_remote;
    if (side.ref.empty()) {
      side.ref = target.empty() ? "the default branch" : target;
      side.commit = other.empty() ? repository.tip(target, config.remote)
                                  : repository.fetch(target.empty() ? "HEAD" : target, other);
    } else {
      side.commit =
          other.empty() ? repository.resolve(side.ref, config.remote) : repository.fetch(side.ref, other);
    }
  }

  void candidate(Revision& side) const {
    if (side.ref.empty()) side.ref = "HEAD";
    side.commit = repository.resolve(side.ref, config.remote);
  }

  void pull_request(RunFacts& run, const fs::path& scratch) const {
    auto& [old_side, new_side] = run.revisions;
    const std::string event = environment("GITHUB_EVENT_NAME").value_or("");
    if (new_side.ref.empty() && event == "pull_request_target")
      throw InputError(
          "under pull_request_target the checkout is not the request; use pull_request, or --candidate");
    bool merged = matches_wildcard("*pull/*/merge", new_side.ref);
    if (new_side.ref.empty() && event == "pull_request") {
      new_side.ref = environment("GITHUB_SHA").value_or("HEAD");
      merged = true;
    }
    candidate(new_side);
    std::string head = new_side.commit;
    if (merged) {
      const std::vector<std::string> parents = repository.parents(new_side.commit);
      if (parents.size() != 2)
        throw InputError(quote(new_side.ref) +
                         " is not a merge of two commits; give the request's head as --candidate");
      head = parents[1];
      merged = old_side.ref.empty();
      if (merged) old_side = {"the merge's first parent", repository.resolve(parents[0], config.remote)};
    }
    run.label = head.substr(0, kShortCommit);
    if (merged) return;
    baseline(old_side, environment("GITHUB_BASE_REF").value_or(config.target));
    new_side.commit =
        repository.merge(old_side.commit, repository.resolve(head, config.remote), config.remote, scratch);
  }

  void nightly(RunFacts& run, const std::optional<std::string>& last_good) const {
    auto& [old_side, new_side] = run.revisions;
    run.label = run.started.substr(0, run.started.find('T'));
    if (new_side.ref.empty()) {
      new_side = {config.target.empty() ? "the default branch" : config.target,
                  repository.tip(config.target, config.remote)};
    } else {
      candidate(new_side);
    }
    if (old_side.ref.empty()) old_side.ref = config.nightly_baseline;
    if (!old_side.ref.empty()) return baseline(old_side, "");
    old_side = last_good
                   ? Revision{"the last nightly that passed", repository.resolve(*last_good, config.remote)}
                   : Revision{"no earlier nightly", new_side.commit};
  }
};

}  // namespace

RunKind kind_from_environment() {
  const std::string event = environment("GITHUB_EVENT_NAME").value_or("");
  if (event == "pull_request" || event == "pull_request_target") return RunKind::pull_request;
  return event == "schedule" ? RunKind::nightly : RunKind::manual;
}

void resolve_revisions(RunFacts& run, const Config& config, const Repository& repository,
                       const std::optional<std::string>& last_good, const fs::path& scratch) {
  const Resolver resolver{config, repository};
  if (run.kind == RunKind::pull_request) return resolver.pull_request(run, scratch);
  if (run.kind == RunKind::nightly) return resolver.nightly(run, last_good);
  resolver.candidate(run.revisions.candidate);
  run.label = run.revisions.candidate.commit.substr(0, kShortCommit);
  resolver.baseline(run.revisions.baseline, config.target);
}

}  // namespace servefit::gate
