#pragma once

#include <functional>
#include <string_view>

namespace servefit {

/// Told now and then how far a long job has come, from 0 to 1, possibly from several threads. It may be
/// empty, and it may throw to stop the job.
using Progress = std::function<void(std::string_view task, double done)>;

}  // namespace servefit
