#include "support/support.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>

#include "base/error.h"

namespace servefit::test {

fs::path source_folder() { return SERVEFIT_SOURCE_DIR; }

fs::path shared_data() {
  return environment("SERVEFIT_SHARED_DATA").value_or(source_folder().parent_path() / "shared" / "data");
}

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "servefit-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw Unavailable("cannot make a temporary folder");
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, std::string_view content) const {
  const fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

Ran servefit(const std::string& arguments, const std::string& variables) {
  const Scratch scratch;
  const std::string command =
      fmt::format("HF_HUB_OFFLINE=1 HF_HOME='{0}' SERVEFIT_CACHE='{0}' {1} '{2}' {3} >'{0}/out' 2>'{0}/err'",
                  scratch.path().string(), variables,
                  environment("SERVEFIT_PROGRAM").value_or(SERVEFIT_PROGRAM), arguments);
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_bytes(scratch.path() / "out", gibibytes(1)),
          read_bytes(scratch.path() / "err", gibibytes(1))};
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  ADD_FAILURE() << "no error was thrown";
  return "";
}

::testing::AssertionResult contains(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "\"" << part << "\" is not in:\n" << text;
}

}  // namespace servefit::test
