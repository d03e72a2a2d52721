#pragma once

#include <optional>

#include "api/command.h"

namespace servefit {

/// A command with its options set from the command line.
struct Parsed {
  Invocation call;
  bool json = false;
};

/// Prints the help or the version and returns nothing, if one was asked for. Throws InputError.
std::optional<Parsed> parse_arguments(std::vector<std::string> words);

}  // namespace servefit
