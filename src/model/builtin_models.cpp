#include "model/builtin_models.h"

#include "base/builtin.h"
#include "base/document.h"
#include "base/text.h"

namespace servefit {
namespace {

bool is_model_file(const BuiltinFile& file) { return file.name.starts_with("models/"); }

Node parse_model_file(const BuiltinFile& file) {
  Node document = parse_yaml(file.content, file.name);
  document.allow_keys({"version", "source", "config", "checkpoints"});
  document.at("version").integer(1, 1);
  return document;
}

/// The file's config, with the keys in which this checkpoint differs.
Node config_of_checkpoint(const Node& document, const Node& checkpoint) {
  Node config = document.at("config");
  for (const Node& field : checkpoint.fields()) {
    if (field.key() != "names") config.set(field.key(), field);
  }
  return config;
}

}  // namespace

std::string_view without_organisation(std::string_view name) { return name.substr(name.rfind('/') + 1); }

std::optional<Checkpoint> builtin_checkpoint(std::string_view name) {
  const std::string wanted = lower(name);
  for (const BuiltinFile& file : builtin_files()) {
    // Searching the text first spares parsing the other files.
    if (!is_model_file(file) || lower(file.content).find(wanted) == std::string::npos) continue;
    const Node document = parse_model_file(file);
    for (const Node& checkpoint : document.at("checkpoints").items()) {
      for (const Node& known : checkpoint.at("names").items()) {
        const std::string full = lower(known.text());
        if (full != wanted && without_organisation(full) != wanted) continue;
        return Checkpoint{known.text(), "built in", config_of_checkpoint(document, checkpoint)};
      }
    }
  }
  return {};
}

std::vector<BuiltinModel> builtin_models() {
  std::vector<BuiltinModel> models;
  for (const BuiltinFile& file : builtin_files()) {
    if (!is_model_file(file)) continue;
    const Node document = parse_model_file(file);
    for (const Node& checkpoint : document.at("checkpoints").items()) {
      const std::vector<Node>& names = checkpoint.at("names").items();
      BuiltinModel& model = models.emplace_back(BuiltinModel{names.at(0).text()});
      for (const Node& alias : std::span(names).subspan(1)) model.aliases.push_back(alias.text());
    }
  }
  return models;
}

}  // namespace servefit
