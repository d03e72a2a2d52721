#pragma once

#include <functional>

#include "base/error.h"
#include "base/node.h"

namespace servefit {

/// Runs `action`, and gives the cause of its InputError the place of the value that it is about.
inline void at_place(const Node& node, const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    node.fail(error.what());
  }
}

}  // namespace servefit
