#include "qualify/run/folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cmath>

#include "base/csv.h"
#include "base/error.h"
#include "qualify/result_file.h"
#include "qualify/run/clock.h"

namespace servefit::qualify {
namespace {

constexpr std::string_view kSamplesFile = "gpu-metrics.csv";

}  // namespace

fs::path make_dated_folder(const fs::path& parent, std::string_view stem) {
  const std::string name = fmt::format("{}-{}", stem, utc_now("%Y%m%d-%H%M%S"));
  std::error_code error;
  fs::create_directories(parent, error);
  for (int attempt = 1; !error; ++attempt) {
    fs::path folder = parent / (attempt == 1 ? name : fmt::format("{}-{}", name, attempt));
    if (fs::create_directory(folder, error)) return folder;
  }
  throw InputError(fmt::format("{}: cannot make a folder there: {}; choose another place", parent.string(),
                               error.message()));
}

RunFolder::RunFolder(const fs::path& parent)
    : path_(make_dated_folder(parent, "gpu-benchmark")), start_(now()) {
  append(kSamplesFile,
         "elapsed_s,gpu,phase,temperature_c,power_w,graphics_mhz,memory_mhz,utilization_pct,memory_"
         "utilization_pct,"
         "active_reasons,fan_mean_rpm,fan_duty_pct\n");
}

bool RunFolder::append(std::string_view file, std::string_view text) const {
  const int descriptor = ::open((path_ / file).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) return false;
  const auto written = ::write(descriptor, text.data(), text.size());
  const bool whole = written == std::ssize(text);
  if (!whole && written > 0)  // a full disk must not leave half a row
    std::ignore = ::ftruncate(descriptor, ::lseek(descriptor, 0, SEEK_CUR) - written);
  return ::close(descriptor) == 0 && whole;
}

void RunFolder::append_line(std::string_view file, std::string_view line) const {
  append(file, fmt::format("[{:9.3f}] {}\n", elapsed(now()), line));
}

bool RunFolder::add_sample(double elapsed_s, int gpu, std::string_view phase, const GpuSample& sample,
                           Reading fan_rpm, Reading fan_duty_pct) const {
  CsvWriter row;
  row.number(std::round(elapsed_s * 1000) / 1000)
      .number(gpu)
      .text(phase)
      .number(sample.temperature_c)
      .number(sample.power_w);
  row.number(sample.graphics_mhz)
      .number(sample.memory_mhz)
      .number(sample.utilization_pct)
      .number(sample.memory_utilization_pct);
  const std::string reasons =
      joined(clock_event_names(static_cast<std::uint64_t>(sample.events.value_or(0))), " ");
  row.text(sample.events && reasons.empty() ? "none" : reasons)
      .number(fan_rpm)
      .number(fan_duty_pct)
      .end_row();
  return append(kSamplesFile, row.take());
}

void RunFolder::save(const RunRecord& run) const {
  write_file(path_ / kResultFileName, result_text(result_json(run, judge(run))));
}

}  // namespace servefit::qualify
