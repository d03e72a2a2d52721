#include "qualify/capture/smi_snapshot.h"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "base/text.h"
#include "qualify/limits.h"

namespace servefit::qualify {
namespace {

enum class SmiType : std::uint8_t { text, mode, number, flag };

struct SmiField {
  std::string_view name;
  SmiType type;
  std::string_view paths;  ///< of all three forms, best first
};

// "throttle" and the prefix "gpu" of the power section are folded away by smi_path.
constexpr std::array<SmiField, 21> kSmiFields = {{
    {"name", SmiType::text, "productname name gpuname"},
    {"bus_id", SmiType::text, "pci/busid pci/pcibusid pcibusid gpubusid id"},
    {"uuid", SmiType::text, "gpuuuid uuid"},
    {"persistence", SmiType::mode, "persistencemode"},
    {"mig", SmiType::mode, "migmode/current migmode/currentmig migmodecurrent"},
    {"temperature_c", SmiType::number, "temperature/gpucurrenttemp temperature/gputemp temperaturegpu"},
    {"power_w", SmiType::number,
     "powerreadings/averagepowerdraw powerreadings/powerdraw powerreadings/instantaneouspowerdraw "
     "powerreadings/instantpowerdraw powerdrawaverage powerdraw powerdrawinstant"},
    {"power_limit_w", SmiType::number,
     "powerreadings/currentpowerlimit powerreadings/gpuceilingpowerlimit/currentpowerlimit "
     "powerreadings/powerlimit powerlimit enforcedpowerlimit"},
    {"default_power_limit_w", SmiType::number,
     "powerreadings/defaultpowerlimit powerreadings/gpuceilingpowerlimit/defaultpowerlimit "
     "powerdefaultlimit"},
    {"graphics_mhz", SmiType::number, "clocks/graphics clocks/graphicsclock clockscurrentgraphics"},
    {"max_graphics_mhz", SmiType::number, "maxclocks/graphics maxclocks/graphicsclock clocksmaxgraphics"},
    {"max_memory_mhz", SmiType::number, "maxclocks/memory maxclocks/memclock clocksmaxmemory"},
    {"utilization_pct", SmiType::number, "utilization/gpu utilization/gpuutil utilizationgpu"},
    {"remap_uncorrectable", SmiType::number,
     "remappedrows/uncorrectableerror remappedrows/remappedrowunc remappedrowsuncorrectable"},
    {"remap_pending", SmiType::flag,
     "remappedrows/pending remappedrows/remappedrowpending remappedrowspending"},
    {"remap_failure", SmiType::flag,
     "remappedrows/remappingfailureoccurred remappedrows/remappedrowfailure remappedrowsfailure"},
    {"sw_power_cap_us", SmiType::number, "counters/swpowercapping counters/swpowercap countersswpowercap"},
    {"sw_thermal_us", SmiType::number,
     "counters/swthermalslowdown counters/swthermslowdown countersswthermalslowdown"},
    {"hw_thermal_us", SmiType::number,
     "counters/hwthermalslowdown counters/hwthermslowdown countershwthermalslowdown"},
    {"hw_power_brake_us", SmiType::number,
     "counters/hwpowerbraking counters/hwpowerbrake countershwpowerbrakeslowdown"},
    {"reasons_mask", SmiType::text, "eventsactive"},
}};

struct SmiAlarm {
  std::string_view path_end;
  std::string_view value;
  Reason reason;
  std::string_view detail;
};

constexpr std::array<SmiAlarm, 6> kSmiAlarms = {{
    {"resetrequired", "yes", Reason::gpu_lost, "the driver says that it needs a reset"},
    {"gpurecoveryaction", "reset", Reason::gpu_lost, "the driver says that it needs a reset"},
    {"gpurecoveryaction", "reboot", Reason::gpu_lost, "the driver says that the machine needs a restart"},
    {"sramthresholdexceeded", "yes", Reason::ecc_uncorrected_errors,
     "its SRAM errors are past the maker's threshold; it needs service"},
    {"unrepairablememory", "yes", Reason::row_remap_failure,
     "its memory cannot be repaired; it needs service"},
    {"repairpending", "yes", Reason::row_remap_pending, "a repair is pending; reset the GPU"},
}};

// The shortest path for the sections that drivers and forms name differently.
std::string smi_path(std::string path) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> shorter = {{
      {"clocksthrottlereason", "clockseventreason"},
      {"/clocksthrottlereason", "/clockseventreason"},
      {"/clockseventreasonscounters", "/"},
      {"clockseventreasonscounters", "counters"},
      {"clockseventreasons/hwslowdown/", "events"},
      {"clockseventreasons/clockseventreason", "events"},
      {"clockseventreasons/", "events"},
      {"clockseventreasons", "events"},
      {"gpupowerreadings", "powerreadings"},
  }};
  for (const auto& [from, to] : shorter) {
    if (const std::size_t at = path.find(from); at != std::string::npos) path.replace(at, from.size(), to);
  }
  return path;
}

bool is_driver_error(std::string_view value) { return holds(value, "Unknown Error") || holds(value, "ERR!"); }

bool is_absent(std::string_view value) {
  return value.empty() || value == "N/A" || value.starts_with('[') || is_driver_error(value) ||
         reports_lost_gpu(value) || holds(value, "deprecated") || holds(value, "Not Supported");
}

std::string_view smi_text(const SmiValues& gpu, std::string_view paths) {
  for (const std::string_view path : words_of(paths)) {
    if (const auto found = gpu.find(path); found != gpu.end() && !is_absent(found->second))
      return found->second;
  }
  return {};
}

std::string_view smi_field(const SmiValues& gpu, std::string_view name) {
  for (const SmiField& field : kSmiFields) {
    if (field.name == name) return smi_text(gpu, field.paths);
  }
  return {};
}

std::optional<bool> smi_flag(std::string_view value) {
  if (value.empty()) return {};
  return lower(value) == "yes" || leading_number(value) > 0;
}

// Old drivers give a total for single- and double-bit errors; later ones give SRAM and DRAM apart.
Reading volatile_ecc(const SmiValues& gpu, bool corrected) {
  const Reading total = leading_number(
      smi_text(gpu, corrected ? "eccerrors/volatile/singlebit/total eccerrorscorrectedvolatiletotal"
                              : "eccerrors/volatile/doublebit/total eccerrorsuncorrectedvolatiletotal"));
  if (total) return total;
  Reading sum;
  for (const auto& [path, value] : gpu) {
    const bool section = path.starts_with("eccerrors/volatile/") &&
                         holds(path, corrected ? "ramcorrectable" : "ramuncorrectable");
    const bool column =
        path.starts_with(corrected ? "eccerrorscorrectedvolatile" : "eccerrorsuncorrectedvolatile") &&
        (path.ends_with("ram") || (path.ends_with("devicememory") &&
                                   !gpu.contains(std::string(before(path, "devicememory")) + "dram")));
    if (const Reading count = leading_number(value); count && (section || column))
      sum = sum.value_or(0) + *count;
  }
  return sum;
}

std::optional<std::uint64_t> smi_events(const SmiValues& gpu) {
  constexpr std::array<std::string_view, 9> paths = {"eventsidle eventsgpuidle",
                                                     "eventsapplicationsclockssetting",
                                                     "eventsswpowercap",
                                                     "eventshwslowdown",
                                                     "eventssyncboost",
                                                     "eventsswthermalslowdown",
                                                     "eventshwthermalslowdown",
                                                     "eventshwpowerbrakeslowdown",
                                                     "eventsdisplayclocksetting eventsdisplayclockssetting"};
  std::optional<std::uint64_t> mask;
  if (const std::string_view hex = after(smi_field(gpu, "reasons_mask"), "0x"); !hex.empty())
    std::from_chars(hex.data(), hex.data() + hex.size(), mask.emplace(), 16);
  for (std::size_t bit = 0; bit < paths.size(); ++bit) {
    const std::string state = lower(smi_text(gpu, paths.at(bit)));
    if (!state.empty()) mask = mask.value_or(0) | (state == "active" ? std::uint64_t{1} << bit : 0);
  }
  return mask;
}

void judge_snapshot(const SmiValues& gpu, std::uint64_t events, Causes& causes) {
  for (const auto& [path, value] : gpu) {
    if (reports_lost_gpu(value)) causes.add(Reason::gpu_lost, "the driver says " + quote(value));
    for (const SmiAlarm& alarm : kSmiAlarms) {
      if (path.ends_with(alarm.path_end) && lower(value) == alarm.value)
        causes.add(alarm.reason, std::string(alarm.detail));
    }
  }
  if ((events & kPowerBrakeEvent) != 0) {
    const std::string_view clock = smi_field(gpu, "graphics_mhz");
    causes.add(Reason::hw_power_brake,
               fmt::format("the hardware power brake is on{}{}; look at the server's power supplies",
                           clock.empty() ? "" : ", at ", clock));
  }
  if ((events & (kSwThermalEvent | kHwThermalEvent)) != 0)
    causes.add(Reason::thermal_limited, "heat is slowing it");
  if ((events & kSyncBoostEvent) != 0)
    causes.add(Reason::sync_boost_limited, "sync boost holds its clock down");
  if (const Reading count = volatile_ecc(gpu, false); count > 0)
    causes.add(Reason::ecc_uncorrected_errors,
               counted(*count, "uncorrected ECC error") + " since the driver was loaded");
  if (const Reading count = volatile_ecc(gpu, true); count > 0)
    causes.add(Reason::ecc_corrected_errors,
               counted(*count, "corrected ECC error") + " since the driver was loaded");
  if (smi_flag(smi_field(gpu, "remap_failure")) == true)
    causes.add(Reason::row_remap_failure, "a row of its memory could not be remapped; it needs service");
  const std::string_view retiring =
      smi_text(gpu,
               "retiredpages/pendingpageblacklist retiredpages/pendingretirement retiredpages/pending "
               "retiredpagespending");
  if (smi_flag(smi_field(gpu, "remap_pending")) == true || smi_flag(retiring) == true)
    causes.add(Reason::row_remap_pending, "a row of its memory awaits remapping; reset the GPU");
}

void note_snapshot(const SmiValues& gpu, std::uint64_t events, const std::string& subject,
                   std::vector<std::string>& findings) {
  if ((events & (kSlowdownEvent | kHwThermalEvent | kPowerBrakeEvent)) == kSlowdownEvent)
    findings.push_back(subject +
                       ": a hardware slowdown has at least halved its clock; see whether that lasts.");
  const Reading limit = leading_number(smi_field(gpu, "power_limit_w"));
  const Reading usual = leading_number(smi_field(gpu, "default_power_limit_w"));
  if (limit && usual && *limit < limits::kLoweredLimit * *usual)
    findings.push_back(fmt::format("{}: its power limit is {:.0f} W, below the default of {:.0f} W.", subject,
                                   *limit, *usual));
  if (const Reading us = leading_number(smi_field(gpu, "hw_power_brake_us")); us > 0)
    findings.push_back(fmt::format("{}: its power brake has been on for {} in all.", subject,
                                   format_time(microseconds(*us))));
  if (const std::string_view action = smi_text(gpu, "gpurecoveryaction");
      !action.empty() && action != "None" && action != "Reset" && action != "Reboot")
    findings.push_back(
        fmt::format("{}: the driver asks for the recovery action {}.", subject, quote(action)));
}

Node smi_entry(const SmiValues& gpu, std::size_t index, std::uint64_t events) {
  Node entry = Node::map({{"index", index}});
  for (const SmiField& field : kSmiFields) {
    const std::string_view value = smi_text(gpu, field.paths);
    entry.append(std::string(field.name), field.type == SmiType::number ? Node(leading_number(value))
                                          : field.type == SmiType::flag ? Node(smi_flag(value))
                                          : field.type == SmiType::mode ? text_node(lower(value))
                                                                        : text_node(value));
  }
  entry.append("active_reasons", smi_events(gpu) ? Node::list_of(clock_event_names(events)) : Node());
  entry.append("ecc_corrected", volatile_ecc(gpu, true));
  entry.append("ecc_uncorrected", volatile_ecc(gpu, false));
  return entry;
}

}  // namespace

bool reports_lost_gpu(std::string_view line) {
  return holds(line, "GPU is lost") || holds(line, "GPU requires reset") ||
         holds(line, "Unable to determine the device handle");
}

void SmiSnapshot::add(const SmiValues& given) {
  SmiValues values;
  for (const auto& [path, value] : given) values.emplace(smi_path(path), value);
  std::string key(smi_field(values, "bus_id"));
  if (key.empty()) key = smi_text(values, "index uuid gpuuuid");
  const std::size_t place = key.empty() ? gpus_.size() : places_.try_emplace(key, gpus_.size()).first->second;
  if (place == gpus_.size()) {
    source_.make_room(gpus_.size(), "GPU records without a repeated index, bus id or UUID");
    gpus_.emplace_back();
  }
  Gpu& gpu = gpus_[place];
  const std::uint64_t events = smi_events(values).value_or(0);
  gpu.events |= events;
  judge_snapshot(values, events, gpu.causes);
  for (const auto& [path, value] : values) {
    const bool judged = path.starts_with("events") || path.starts_with("ecc") || path.starts_with("remap") ||
                        path.starts_with("temp") || path.starts_with("power") || path.starts_with("clocks");
    const bool garbled =
        path.starts_with("eccerrors") && leading_number(value.substr(0, 1)) && !leading_number(value);
    if ((judged && is_driver_error(value)) || garbled) gpu.unreadable = value;
  }
  gpu.last = std::move(values);
}

void SmiSnapshot::add_lost(std::string_view message) {
  if (lost_.empty()) lost_ = trim(message);
}

Capture SmiSnapshot::finish(std::string kind, std::string_view driver_version, Reading attached,
                            std::string_view cut) {
  Capture capture{.kind = std::move(kind)};
  const auto count = static_cast<double>(gpus_.size());
  if (!lost_.empty()) capture.worsen(Status::failed, "A GPU is lost: " + quote(lost_) + ".");
  if (attached > count)
    capture.mark_truncated(
        fmt::format("it counts {} and holds {}", counted(*attached, "attached GPU"), count));
  if (!cut.empty()) capture.mark_truncated(cut);
  if (gpus_.empty() && lost_.empty()) capture.mark_truncated("it holds no GPU");
  Node entries = Node::list();
  for (std::size_t i = 0; i < gpus_.size(); ++i) {
    const Gpu& gpu = gpus_[i];
    const std::string_view bus_id = smi_field(gpu.last, "bus_id");
    const std::string subject =
        fmt::format("GPU {}{}", i, bus_id.empty() ? "" : fmt::format(" ({})", bus_id));
    Node entry = smi_entry(gpu.last, i, gpu.events);
    capture.judge(subject, gpu.causes, entry);
    if (!gpu.unreadable.empty()) {
      capture.worsen(Status::partial,
                     fmt::format("{} gave {} in place of a reading.", subject, quote(gpu.unreadable)));
      if (!gpu.causes.any_fails()) entry.set("status", name_of(Status::partial));
    }
    note_snapshot(gpu.last, gpu.events, subject, capture.findings);
    entries.push(std::move(entry));
  }
  if (capture.status == Status::ok)
    capture.findings.insert(
        capture.findings.begin(),
        fmt::format("No failing reading on {}. A snapshot is not a load test.", counted(count, "GPU")));
  capture.facts = Node::map({{"driver_version", text_node(before(driver_version, " "))},
                             {"gpu_count", count},
                             {"gpus", std::move(entries)}});
  return capture;
}

}  // namespace servefit::qualify
