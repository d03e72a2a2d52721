// Text for scripts.
#pragma once

#include <fmt/core.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace servefit {

/// One word of a command, quoted unless it is plain.
std::string shell_word(std::string_view text);

using Fillings = std::initializer_list<std::pair<std::string_view, std::string>>;

/// Replaces each `@name@` that `fillings` has. What it puts in is not looked at again.
std::string fill(std::string_view text, Fillings fillings);

/// A flag and its value, if it has one.
struct Argument {
  std::string flag;
  std::string value;
};

struct Arguments {
  std::vector<Argument> all;

  void add(std::string flag) { all.push_back({std::move(flag), ""}); }
  template <class T>
  void add(std::string flag, const T& value) {
    all.push_back({std::move(flag), fmt::format("{}", value)});
  }
  /// A continued line for each.
  std::string shell_lines() const;
};

}  // namespace servefit
