#include "api/command.h"

namespace servefit {

std::vector<Command> commands() {
  std::vector<Command> all;
  return all;
}

}  // namespace servefit
