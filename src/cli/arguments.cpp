#include "cli/arguments.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.h"

namespace servefit {
namespace {

void print_commands(const std::vector<Command>& all, const std::string& group) {
  fmt::print(
      "servefit finds the deployment of a language model that carries the most traffic.\n\n"
      "Usage: servefit COMMAND [FLAGS]     (servefit COMMAND --help shows its flags)\n\n");
  for (const Command& command : all) {
    if (command.name.starts_with(group)) fmt::print("  {:<14}{}\n", command.name, command.summary);
  }
}

// Takes the command's one or two words off the front. Null after printing the list of commands.
const Command* take_command(const std::vector<Command>& all, std::vector<std::string>& words) {
  std::string group;
  while (true) {
    std::vector<std::string_view> names;
    for (const Command& command : all) {
      if (command.name.starts_with(group)) names.emplace_back(command.name);
    }
    if (words.empty()) throw InputError(fmt::format("name a command; `servefit {}--help` lists them", group));
    if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
      print_commands(all, group);
      return nullptr;
    }
    const std::string name = group + words[0];
    words.erase(words.begin());
    for (const Command& command : all) {
      if (command.name == name) return &command;
    }
    group = name + " ";
    if (std::none_of(names.begin(), names.end(),
                     [&](std::string_view known) { return known.starts_with(group); })) {
      throw InputError(unknown_name("command", name, names));
    }
  }
}

std::string shown_name(const Flag& flag) { return flag.positional ? flag.value : "--" + flag.name; }

CLI::Option* declare(CLI::App& app, const Flag& flag) {
  if (flag.takes == Flag::Takes::nothing)
    return app.add_flag(shown_name(flag))->description(flag.help)->take_last();
  CLI::Option* option =
      app.add_option(flag.positional ? flag.name : shown_name(flag), CLI::callback_t{}, flag.help);
  option->type_name(flag.value)->required(flag.required);
  if (flag.takes == Flag::Takes::many) return option->expected(1, -1)->allow_extra_args()->take_all();
  return option->take_last();
}

void refuse_extras(const std::vector<std::string>& extras, const Flags& flags) {
  if (extras.empty()) return;
  if (!extras[0].starts_with("--")) {
    throw InputError(
        fmt::format("unexpected argument {}; put the flag that it belongs to before it", quote(extras[0])));
  }
  std::vector<std::string> names;
  for (const Flag& flag : flags.all()) {
    if (!flag.positional) names.push_back(shown_name(flag));
  }
  throw InputError(
      unknown_name("flag", extras[0], std::vector<std::string_view>(names.begin(), names.end())));
}

}  // namespace

std::optional<Parsed> parse_arguments(std::vector<std::string> words) {
  if (words.size() == 1 && words[0] == "--version") {
    fmt::print("servefit {}\n", SERVEFIT_VERSION);
    return {};
  }
  const std::vector<Command> all = commands();
  const Command* command = take_command(all, words);
  if (command == nullptr) return {};

  Parsed parsed{command->prepare()};
  Flags flags = parsed.call.flags;
  flags.toggle("json", parsed.json, "Print one JSON object");

  CLI::App app(command->summary, "servefit " + command->name);
  app.allow_extras();
  std::string examples = command->examples.empty() ? "" : "Examples:";
  for (const std::string& example : command->examples) examples += "\n  " + example;
  app.footer(examples);
  std::vector<CLI::Option*> options;
  for (const Flag& flag : flags.all()) options.push_back(declare(app, flag));

  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return {};
  } catch (const CLI::ParseError& error) {
    refuse_extras(app.remaining(), flags);
    throw InputError(fmt::format("{}; see `servefit {} --help`", error.what(), command->name));
  }
  refuse_extras(app.remaining(), flags);

  for (std::size_t i = 0; i < options.size(); ++i) {
    const Flag& flag = flags.all()[i];
    try {
      for (const std::string& value : options[i]->results()) flag.set(value);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", shown_name(flag), error.what()));
    }
  }
  return parsed;
}

}  // namespace servefit
