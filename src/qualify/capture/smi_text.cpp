// nvidia-smi -q: "Name : value" lines, nested by indentation.
#include "base/text.h"
#include "qualify/capture/smi_snapshot.h"

namespace servefit::qualify {
namespace {

constexpr std::size_t kMaxSmiTextDepth = 16;

class SmiTextGpu {
 public:
  void add(std::size_t indent, std::string_view name, std::string_view value) {
    while (!sections_.empty() && sections_.back().first >= indent) sections_.pop_back();
    const std::string path =
        (sections_.empty() ? "" : sections_.back().second + "/") + name_key(name.substr(0, 100));
    if (sections_.size() < kMaxSmiTextDepth) sections_.emplace_back(indent, path);
    if (!value.empty()) values.try_emplace(path, value);
    // Every driver ends a GPU's readings with its processes.
    if (path.starts_with("processes"))
      whole = value == "None" || (path.ends_with("usedgpumemory") && !to_number(value) && !value.empty());
  }

  SmiValues values;
  bool whole = false;

 private:
  std::vector<std::pair<std::size_t, std::string>> sections_;
};

}  // namespace

std::optional<Capture> read_smi_text(const CaptureText& source) {
  if (!source.has("=NVSMI LOG=") && !source.has("Attached GPUs  ") &&
      !source.has("Unable to determine the device handle"))
    return {};
  SmiSnapshot snapshot(source);
  SmiTextGpu gpu;
  std::string_view driver;
  std::string_view cut;
  Reading attached;
  const auto close = [&] {
    if (gpu.values.empty()) return;
    if (!gpu.whole)
      cut = "a GPU's readings stop before the end of its list of processes, or -d left sections out";
    snapshot.add(gpu.values);
    gpu = {};
  };
  std::size_t margin = 0;
  for (std::string_view rest = source.text, raw; take_line(rest, raw);) {
    const std::string_view line = trim(raw);
    if (line.empty()) continue;
    const auto indent = static_cast<std::size_t>(line.data() - raw.data());
    const std::string_view name = trim(before(line, " :"));
    const std::string_view value = trim(after(line, " :"));
    if (!gpu.values.empty() && indent > margin) {
      gpu.add(indent, name, value);
      continue;
    }
    if (reports_lost_gpu(line)) snapshot.add_lost(line);
    if (name == "Driver Version" || (name == "KMD Version" && driver.empty())) driver = value;
    if (name == "Attached GPUs") attached = leading_number(value);
    if (const auto words = words_of(line);
        words.size() == 2 && words[0] == "GPU" && holds(words[1], ":") && holds(words[1], ".")) {
      close();
      margin = indent;
      gpu.values["id"] = words[1];
    }
  }
  close();
  return snapshot.finish("nvidia-smi -q", driver, attached, cut);
}

}  // namespace servefit::qualify
