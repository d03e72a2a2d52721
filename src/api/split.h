#pragma once

#include "api/command.h"

namespace servefit {

Command split_command();

}  // namespace servefit
