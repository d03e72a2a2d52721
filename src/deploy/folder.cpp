#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "base/unfinished.h"
#include "deploy/launch.h"

namespace servefit {
namespace {

// Every name that a launch can have. A copy under another name belongs to the user.
constexpr std::array<std::string_view, 14> kLaunchNames = {
    "README.md",           "deployment.json",    "serve.sh",        "slurm.sh",   "benchmark.sh",
    "router.sh",           "worker.sh",          "prefill.sh",      "decode.sh",  "worker-config.yaml",
    "prefill-config.yaml", "decode-config.yaml", "kubernetes.yaml", "dynamo.yaml"};

bool is_launch_file(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(fs::symlink_status(file, ignored))) return false;
  std::string head(200, '\0');
  std::ifstream(file, std::ios::binary).read(head.data(), static_cast<std::streamsize>(head.size()));
  return head.find(kLaunchMark.substr(0, kLaunchMark.find('('))) != std::string::npos;
}

void check_step(const std::error_code& error, const fs::path& path, std::string_view action) {
  if (error)
    throw InputError(
        fmt::format("cannot {} {}: {}; name another folder", action, quote(path.string()), error.message()));
}

}  // namespace

bool holds_launch(const fs::path& folder) { return is_launch_file(folder / "serve.sh"); }

void write_launch_folder(const fs::path& folder, const std::vector<LaunchFile>& files) {
  std::error_code error;
  for (const LaunchFile& file : files) {
    const fs::path path = folder / file.name;
    if (fs::exists(fs::symlink_status(path, error)) && !is_launch_file(path)) {
      throw InputError(fmt::format("{} is not from an earlier launch; move it, or name another folder",
                                   quote(path.string())));
    }
  }
  const StagingFolder staging(folder, folder);
  for (const LaunchFile& file : files) {
    using enum fs::perms;
    staging.add(file.name, file.content);
    const fs::path staged = staging.path() / file.name;
    const fs::path path = folder / file.name;
    fs::perms mode = fs::status(fs::exists(path, error) ? path : staged).permissions();
    if (path.extension() == ".sh") mode |= owner_exec | group_exec | others_exec;
    fs::permissions(staged, mode, error);
    check_step(error, path, "set the mode of");
  }

  const Uninterrupted held;  // the scripts of two launches must not mix
  fs::create_directories(folder, error);
  check_step(error, folder, "make the folder");
  for (const LaunchFile& file : files) {
    fs::rename(staging.path() / file.name, folder / file.name, error);
    check_step(error, folder / file.name, "write");
  }
  for (const std::string_view name : kLaunchNames) {
    if (std::ranges::count(files, name, &LaunchFile::name) > 0 || !is_launch_file(folder / name)) continue;
    fs::remove(folder / name, error);
    check_step(error, folder / name, "remove");
  }
}

}  // namespace servefit
