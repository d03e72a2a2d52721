#pragma once

#include <fmt/core.h>

#include "support/support.h"

namespace servefit::test {

/// Runs the real program on a simulated server (stand_in/world.h). Only the tools named here are on its PATH.
class Rig {
 public:
  explicit Rig(std::initializer_list<const char*> tools = {}) {
    fs::create_directory(path("bin"));
    for (const char* tool : tools) fs::create_symlink(SERVEFIT_STAND_IN_TOOL, path("bin") / tool);
  }

  /// Unless `flags` say otherwise, each precision has 4 s and the mixed phase 20, on small matrices.
  Ran run(const std::string& script, const std::string& flags = "", const std::string& variables = "") const {
    return run_exactly(script, "--seconds 44 --matrix-size 128 " + flags, variables);
  }

  Ran run_exactly(const std::string& script, const std::string& flags,
                  const std::string& variables = "") const {
    return servefit(
        fmt::format("qualify run --json --out '{}' {}", path("out").string(), flags),
        fmt::format("env --default-signal -u CUDA_VISIBLE_DEVICES -u SLURMD_NODENAME PATH='{0}/bin' "
                    "SERVEFIT_CACHE='{0}/cache' STAND_IN='{0}' STAND_IN_SCRIPT='{1}' "
                    "SERVEFIT_NVML='{2}' SERVEFIT_CUDA_MODULE='{2}' SERVEFIT_CLOCK='{2}' {3}",
                    scratch_.path().string(), script, SERVEFIT_STAND_IN, variables));
  }

  fs::path path(const char* name) const { return scratch_.path() / name; }
  /// The folder of its only run.
  fs::path folder() const { return fs::directory_iterator(path("out"))->path(); }
  std::string file(const char* name) const { return read_text(folder() / name, mebibytes(64)); }
  /// The changes made to its GPUs, a line each.
  std::string events() const {
    return fs::exists(path("events")) ? read_text(path("events"), mebibytes(1)) : "";
  }

 private:
  Scratch scratch_;
};

/// A value by its path, as in "gpus.0.scores.quality". In a list, a word finds the item of that name.
inline const Node& pick(const Node& root, std::string_view path) {
  if (path.empty()) return root;
  const std::string_view key = path.substr(0, path.find('.'));
  const std::string_view rest = path.substr(std::min(path.size(), key.size() + 1));
  if (root.is(Node::Kind::list) && key[0] <= '9')
    return pick(root.items().at(std::stoul(std::string(key))), rest);
  for (const Node& child : root.is(Node::Kind::list) ? root.items() : root.fields()) {
    if ((root.is(Node::Kind::list) ? child.at("name").text() : child.key()) == key) return pick(child, rest);
  }
  throw std::runtime_error(fmt::format("there is no {}", key));
}

/// As expected.csv writes it: "missing", "yes", and lists with semicolons.
inline std::string shown(const Node& value) {
  if (value.is(Node::Kind::null)) return "missing";
  if (value.is(Node::Kind::boolean)) return value.boolean() ? "yes" : "no";
  if (!value.is(Node::Kind::list)) return value.text();
  std::string text;
  for (const Node& item : value.items()) text += (text.empty() ? "" : ";") + shown(item);
  return text.empty() ? "none" : text;
}

inline std::string shown(const Node& root, std::string_view path) { return shown(pick(root, path)); }
inline double figure(const Node& root, std::string_view path) { return pick(root, path).number(); }

}  // namespace servefit::test
