#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/process.h"
#include "base/text.h"
#include "support/support.h"

namespace servefit::test {

/// A benchmark that reports the number in the checkout's file `speed`.
inline constexpr const char* kSpeedStep =
    "- {name: speed, kind: benchmark, run: [cat, speed], values: {time: {pattern: '^(.+)$', unit: ms}}}\n";

/// Outside any CI, unless `variables` say otherwise.
inline Ran gate_command(const std::string& arguments, const std::string& variables = "") {
  return servefit("gate " + arguments,
                  "GITHUB_ACTIONS= GITHUB_EVENT_NAME= GITHUB_BASE_REF= GITHUB_OUTPUT= GITHUB_STEP_SUMMARY= "
                  "GITHUB_RUN_NUMBER= GITHUB_RUN_ATTEMPT= " +
                      variables);
}

inline std::string text_of(const fs::path& file) { return read_bytes(file, mebibytes(64)); }

/// The entry of a JSON list that has this name.
inline Node named(const Node& list, const std::string& name) {
  for (const Node& entry : list.items()) {
    if (entry.at("name").text() == name) return entry;
  }
  list.fail("no entry is named " + name + " in " + to_json_text(list, 0));
}

/// A real repository, whose `main` has a speed of 100 and whose branch `topic` is checked out. Its commands
/// can leave notes in $NOTES.
class Project {
 public:
  using Files = std::map<std::string, std::string>;

  explicit Project(const Files& files = {}) {
    fs::create_directories(repository);
    git({"init", "--quiet", "--initial-branch=main"});
    scratch.write("repository/speed", "100");
    base = commit(files);
    git({"checkout", "--quiet", "-b", "topic"});
  }

  std::string git(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"git", "-c", "user.name=test", "-c", "user.email=test@invalid"});
    const Captured ran =
        capture_process({arguments, {{"GIT_CONFIG_GLOBAL", "/dev/null"}}, repository}, Seconds{60});
    EXPECT_TRUE(ran.end.ok()) << ran.output;
    return std::string(trim(ran.output));
  }

  std::string commit(const Files& files) const {
    for (const auto& [name, content] : files) write_file(repository / name, content);
    git({"add", "--all"});
    git({"commit", "--quiet", "--allow-empty", "-m", "change"});
    return git({"rev-parse", "HEAD"});
  }

  /// `top` holds the file's other keys.
  void configure(const std::string& steps, const std::string& top = "") const {
    write_file(repository / "gate.yaml", fmt::format("locks: {{folder: '{}', wait: {}}}\n{}\nsteps:\n{}",
                                                     scratch.path().string(), lock_wait, top, steps));
  }

  Ran run(const std::string& flags = "", const std::string& variables = "") const {
    return gate_command(
        fmt::format("run --json --config '{}/gate.yaml' --out '{}' {}", repository.string(), out.string(),
                    flags),
        fmt::format("NOTES='{0}/notes' TMPDIR='{0}' {1}", scratch.path().string(), variables));
  }

  std::string notes() const {
    return fs::exists(scratch.path() / "notes") ? text_of(scratch.path() / "notes") : "";
  }

  /// Goes on in a clone of the repository.
  void clone(std::vector<std::string> options) {
    options.insert(options.begin(),
                   {"clone", "--quiet", "file://" + repository.string(), scratch.path() / "clone"});
    git(options);
    repository = scratch.path() / "clone";
  }

  Scratch scratch;
  fs::path repository = scratch.path() / "repository";
  fs::path out = scratch.path() / "out";
  std::string lock_wait = "60s";
  std::string base;
};

inline std::string step_says(const Ran& ran, const std::string& name) {
  const Node step = named(ran.json().at("steps"), name);
  return step.at("result").text() + ": " + (step.find("detail") != nullptr ? step.at("detail").text() : "");
}

inline std::string row_says(const Ran& ran, const std::string& name) {
  const Node row = named(ran.json().at("rows"), name);
  return row.at("verdict").text() + ": " + (row.find("reason") != nullptr ? row.at("reason").text() : "");
}

}  // namespace servefit::test
