#include <fmt/core.h>

#include "api/run.h"
#include "base/error.h"
#include "cli/arguments.h"
#include "cli/console.h"

namespace servefit {
namespace {

Finished run_with_progress(const Parsed& parsed) {
  ProgressLine line;
  return run_command(parsed.command, parsed.settings,
                     [&line](std::string_view task, double done) { line.show(task, done); });
}

int run_program(std::vector<std::string> words) {
  const std::optional<Parsed> parsed = parse_arguments(std::move(words));
  if (!parsed) return 0;
  const Finished run = run_with_progress(*parsed);
  for (const std::string& warning : run.outcome.warnings) fmt::print(stderr, "servefit: {}\n", warning);
  write_output(run.printed(run.form, output_style()));
  return run.outcome.status;
}

int report_failure(const char* message, int status) {
  static_cast<void>(std::fprintf(stderr, "servefit: %s\n", message));
  return status;
}

}  // namespace
}  // namespace servefit

int main(int argc, char** argv) {
  try {
    return servefit::run_program({argv + 1, argv + argc});
  } catch (const servefit::InputError& error) {
    return servefit::report_failure(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return servefit::report_failure("out of memory", 3);
  } catch (const std::exception& error) {
    return servefit::report_failure(error.what(), 3);
  }
}
