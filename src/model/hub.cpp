#include "model/hub.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/document.h"
#include "base/error.h"
#include "base/text.h"
#include "net/download.h"

namespace servefit {
namespace {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kQuantisationFile = "hf_quant_config.json";
constexpr Bytes kMaxHubNoteSize{4096};

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

fs::path hugging_face_home() {
  if (const auto home = environment("HF_HOME")) return *home;
  if (const auto cache = environment("XDG_CACHE_HOME")) return fs::path(*cache) / "huggingface";
  return fs::path(environment("HOME").value_or(".")) / ".cache" / "huggingface";
}

/// The snapshot that refs/main names, or else the newest that has a config.
std::optional<fs::path> hugging_face_snapshot(std::string id) {
  const fs::path cache =
      environment("HF_HUB_CACHE")
          .value_or(environment("HUGGINGFACE_HUB_CACHE").value_or(hugging_face_home() / "hub"));
  const fs::path repository = cache / ("models--" + id.replace(id.find('/'), 1, "--"));
  const fs::path ref = repository / "refs" / "main";
  const std::string main = is_present(ref) ? std::string(trim(read_text(ref, kMaxHubNoteSize))) : "";
  std::optional<fs::path> newest;
  std::error_code ignored;
  for (const fs::path& snapshot : fs::directory_iterator(repository / "snapshots", ignored)) {
    if (!is_present(snapshot / kConfigFile)) continue;
    if (snapshot.filename() == main) return snapshot;
    if (!newest || fs::last_write_time(snapshot, ignored) > fs::last_write_time(*newest, ignored))
      newest = snapshot;
  }
  return newest;
}

fs::path download_folder(const std::string& id) { return cache_folder() / "models" / id; }

std::string hub_token() {
  if (const auto token = environment("HF_TOKEN")) return std::string(trim(*token));
  const fs::path file = environment("HF_TOKEN_PATH").value_or(hugging_face_home() / "token");
  return is_present(file) ? std::string(trim(read_text(file, kMaxHubNoteSize))) : "";
}

std::string hub_address(const std::string& id, std::string_view file) {
  std::string endpoint = environment("HF_ENDPOINT").value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return fmt::format("{}/{}/resolve/main/{}", endpoint, id, file);
}

/// Nothing if the Hub has no such file.
std::optional<std::string> fetch_hub_file(const std::string& id, std::string_view file) {
  DownloadRequest request{.url = hub_address(id, file), .limit = kMaxDocumentSize};
  if (const std::string token = hub_token(); !token.empty()) {
    request.headers.push_back("Authorization: Bearer " + token);
  }
  DownloadReply reply = download(request);
  if (reply.status == 200) return decode_text(std::move(reply.body));
  if (reply.status == 404) return {};
  if (reply.status == 401 || reply.status == 403) {  // the Hub also answers so for a name that does not exist
    throw InputError(
        fmt::format("the Hub has no public model {}; if it is gated or private, set HF_TOKEN to a "
                    "token with access",
                    quote(id)));
  }
  throw Unavailable(
      fmt::format("the Hub answered with status {} for {} of {}; try again later", reply.status, file, id));
}

/// The config comes last, since it marks the folder as complete. A cache that cannot be written costs only
/// time.
void keep_download(const std::string& id, const std::string& config,
                   const std::optional<std::string>& quantisation) {
  const fs::path folder = download_folder(id);
  std::error_code failed;
  try {
    if (quantisation) write_file(folder / kQuantisationFile, *quantisation);
    write_file(folder / kConfigFile, config);
  } catch (const Error&) {
    fs::remove(folder / kQuantisationFile, failed);
  }
}

}  // namespace

Checkpoint read_checkpoint(const fs::path& path, std::string name) {
  std::error_code ignored;
  const fs::path file = fs::is_directory(path, ignored) ? path / kConfigFile : path;
  Checkpoint checkpoint{std::move(name), file.string(), read_json(file)};
  // Beside a file of another name, such as a download among many, it may describe a different model.
  const fs::path beside = file.parent_path() / kQuantisationFile;
  if (file.filename() == kConfigFile && is_present(beside)) checkpoint.quantisation = read_json(beside);
  return checkpoint;
}

bool is_hub_id(std::string_view name) {
  const std::vector<std::string_view> parts = split(name, '/');
  const auto is_name = [](std::string_view part) {
    const auto allowed = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    return !part.empty() && part.size() <= 96 && part.front() != '.' && std::ranges::all_of(part, allowed);
  };
  return parts.size() == 2 && is_name(parts[0]) && is_name(parts[1]) && !name.ends_with(".json");
}

bool hub_is_offline() {
  const std::string value = lower(environment("HF_HUB_OFFLINE").value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::optional<Checkpoint> cached_checkpoint(const std::string& id) {
  if (const auto snapshot = hugging_face_snapshot(id)) return read_checkpoint(*snapshot, id);
  const fs::path folder = download_folder(id);
  if (is_present(folder / kConfigFile)) return read_checkpoint(folder, id);
  return {};
}

Checkpoint download_checkpoint(const std::string& id) {
  const std::optional<std::string> config = fetch_hub_file(id, kConfigFile);
  if (!config) throw InputError(fmt::format("the Hub has no model {} with a {}", quote(id), kConfigFile));
  const std::optional<std::string> quantisation = fetch_hub_file(id, kQuantisationFile);
  Checkpoint checkpoint{id, "Hugging Face Hub"};
  try {
    checkpoint.config = parse_json(*config, id + "/" + kConfigFile);
    if (quantisation) checkpoint.quantisation = parse_json(*quantisation, id + "/" + kQuantisationFile);
  } catch (const InputError& error) {
    throw Unavailable(
        fmt::format("the Hub's answer is not JSON, so check HF_ENDPOINT and any proxy: {}", error.what()));
  }
  keep_download(id, *config, quantisation);
  return checkpoint;
}

}  // namespace servefit
