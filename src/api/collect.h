#pragma once

#include "api/command.h"

namespace servefit {

Command collect_command();

}  // namespace servefit
