#pragma once

#include "page/page.h"
#include "plan/request.h"
#include "serving/deployment.h"

namespace servefit {

/// What a deployment that fits carries and costs, and its latencies beside their limits.
Headline deployment_headline(const Deployment& deployment, const Limits& limits = {},
                             const std::string& statistic = "mean");

}  // namespace servefit
