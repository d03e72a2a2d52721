#pragma once

#include "base/files.h"
#include "qualify/run/driver.h"

namespace servefit::qualify {

/// Makes `parent`/`stem`-YYYYMMDD-HHMMSS, with a number after it if that is taken. Throws InputError.
fs::path make_dated_folder(const fs::path& parent, std::string_view stem);

/// A run's directory. Each line is written as it comes, so a run that is killed loses none.
class RunFolder {
 public:
  explicit RunFolder(const fs::path& parent);

  const fs::path& path() const { return path_; }
  double elapsed(double time) const { return time - start_; }

  /// With the elapsed time in front. A failure is passed over: it must not stand in the way of restoring
  /// clocks.
  void append_line(std::string_view file, std::string_view line) const;
  /// For external commands and changes to a device.
  void log(std::string_view line) const { append_line("verbose.log", line); }
  void log_load(std::string_view line) const { append_line(kLoadLog, line); }
  /// Whether it could be stored.
  bool add_sample(double elapsed_s, int gpu, std::string_view phase, const GpuSample& sample, Reading fan_rpm,
                  Reading fan_duty_pct) const;
  /// Judges the run and replaces result.json.
  void save(const RunRecord& run) const;

  static constexpr std::string_view kLoadLog = "gpu-burn.log";

 private:
  bool append(std::string_view file, std::string_view text) const;

  fs::path path_;
  double start_;
};

}  // namespace servefit::qualify
