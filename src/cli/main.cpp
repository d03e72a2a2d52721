#include <fmt/core.h>

#include "base/document.h"
#include "base/error.h"
#include "cli/arguments.h"
#include "cli/console.h"

namespace servefit {
namespace {

Outcome run_with_progress(const Invocation& call) {
  ProgressLine line;
  return call.run([&line](std::string_view task, double done) { line.show(task, done); });
}

int run_program(std::vector<std::string> words) {
  const std::optional<Parsed> parsed = parse_arguments(std::move(words));
  if (!parsed) return 0;
  const Outcome outcome = run_with_progress(parsed->call);
  for (const std::string& warning : outcome.warnings) fmt::print(stderr, "servefit: {}\n", warning);
  if (parsed->json) {
    Node json = Node::map({{"schema", 1}});
    const Node body = outcome.json();
    for (const Node& field : body.fields()) json.append(field.key(), field);
    write_output(to_json_text(json) + "\n");
  } else {
    write_output(outcome.raw ? outcome.raw() : to_text(outcome.page(false), output_style()));
  }
  return outcome.status;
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
