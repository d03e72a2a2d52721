// A system library that is loaded when it is first needed, and so costs other commands nothing at start-up.
#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include <initializer_list>

#include "base/error.h"

namespace servefit {

/// Stays loaded for the life of the process.
class LateLibrary {
 public:
  LateLibrary(std::initializer_list<const char*> names, const char* package) {
    for (const char* name : names) {
      if (handle_ == nullptr) handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    if (handle_ == nullptr)
      throw Unavailable(fmt::format("could not load {}; install {}", *names.begin(), package));
  }

  template <class Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr)
      throw Unavailable(fmt::format("a system library lacks {}; install a newer one", name));
    return reinterpret_cast<Function*>(symbol);  // NOLINT(*-reinterpret-cast): dlsym has no other form
  }

 private:
  void* handle_ = nullptr;
};

#define SERVEFIT_LATE(library, function) (library).find<decltype(function)>(#function)

}  // namespace servefit
