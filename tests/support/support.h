#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "base/document.h"

namespace servefit::test {

fs::path source_folder();

/// The reference data beside the checkout, or in $SERVEFIT_SHARED_DATA. It may be absent.
fs::path shared_data();

#define SKIP_WITHOUT_SHARED_DATA() \
  if (!std::filesystem::exists(::servefit::test::shared_data())) GTEST_SKIP() << "no reference data"

/// A fresh folder that goes with the object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const fs::path& path() const { return path_; }
  /// Writes a file, and returns its path.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  fs::path path_;
};

struct Ran {
  int status = 0;
  std::string out;
  std::string err;
  Node json() const { return parse_json(out, "standard output"); }
};

/// Runs the real program through the shell, offline and with an empty cache unless `variables` say otherwise.
Ran servefit(const std::string& arguments, const std::string& variables = "");

/// The message of the Error that `action` throws; fails the test if it throws none.
std::string error_of(const std::function<void()>& action);

::testing::AssertionResult contains(std::string_view text, std::string_view part);

}  // namespace servefit::test
