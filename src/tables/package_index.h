// Finds a wheel the way pip would: through its configured index, proxy and certificates.
#pragma once

#include <string>
#include <string_view>

namespace servefit {

struct PipSettings {
  std::string index = "https://pypi.org/simple";
  std::string proxy;
  std::string certificates;
};

/// From pip's configuration files, and then from PIP_INDEX_URL, PIP_PROXY and PIP_CERT.
PipSettings read_pip_settings();

struct WheelLink {
  std::string url;
  std::string version;
  std::string sha256;
};

/// A wheel of `release` on a project's page of a simple index (PEP 503), or of the newest final release that
/// is not yanked. Throws Unavailable if there is none, or if it has no SHA-256.
WheelLink choose_wheel(std::string_view page, const std::string& page_url, const std::string& release);

}  // namespace servefit
