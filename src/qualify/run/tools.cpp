#include "qualify/run/tools.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "qualify/run/clock.h"

namespace servefit::qualify {
namespace {

constexpr double kBmcTimeoutSeconds = 10;
constexpr double kFanIntervalSeconds = 10;
constexpr Seconds kToolGrace{2};
constexpr std::size_t kMaxToolOutput = 1 << 20;

volatile std::sig_atomic_t tool_must_stop = 0;  // NOLINT(*-non-const-global-variables): set by a signal

// SIGTERM is passed on, since dcgmi must tell its host engine to end the load.
Node answer_by_command(const Node& request) {
  static_cast<void>(std::signal(SIGTERM, [](int /*number*/) { tool_must_stop = 1; }));
  ProcessOptions options{
      .variables = {{"LC_ALL", "C"}}, .output = request.at("log").text(), .grace = kToolGrace / 2};
  for (const Node& word : request.at("command").items()) options.arguments.push_back(word.text());
  std::string output;
  const ProcessEnd end =
      run_process(options, Seconds{request.at("timeout_s").number()}, [&](std::string_view piece) {
        if (tool_must_stop != 0) throw Unavailable("it was stopped by a signal");
        if (output.size() < kMaxToolOutput) output += piece;
      });
  return Node::map({{"ok", end.ok()}, {"end", end.describe()}, {"output", decode_text(output)}});
}

}  // namespace

bool is_on_path(std::string_view program) {
  const std::string path = environment("PATH").value_or("/usr/bin:/bin");
  for (const std::string_view folder : split(path, ':')) {
    if (::access((fs::path(folder) / program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

std::string dcgm_id(std::string_view listing, std::string_view uuid) {
  std::string_view id;
  for (const std::string_view line : split(listing, '\n')) {
    const std::vector<std::string_view> cells = split(line, '|');
    if (cells.size() < 3) continue;
    if (!trim(cells[1]).empty()) id = trim(cells[1]);
    if (!uuid.empty() && trim(cells[2]).ends_with(uuid) && to_number(id)) return std::string(id);
  }
  return "";
}

Tool::Tool(const RunFolder& folder)
    : folder_(folder), service_(answer_by_command, folder.path() / "verbose.log", kToolGrace) {}

void Tool::run(const std::vector<std::string>& command, double timeout_s, std::string_view log, Then then) {
  const Node request = Node::map({{"command", Node::list_of(command)},
                                  {"timeout_s", timeout_s},
                                  {"log", log.empty() ? "" : (folder_.path() / log).string()}});
  service_.ask(request, timeout_s + kToolGrace.value,
               [this, line = joined(command, " "), then = std::move(then)](const Service::Answer& answer) {
                 const bool ok = answer.error.empty() && answer.value.at("ok").boolean();
                 const std::string output = answer.error.empty() ? answer.value.at("output").text() : "";
                 folder_.log(fmt::format("{}: {}{}", line,
                                         answer.error.empty() ? answer.value.at("end").text() : answer.error,
                                         ok || output.empty() ? "" : ": " + quote(trim(output))));
                 then(ok ? std::optional(output) : std::nullopt);
               });
}

bool Bmc::Sensor::take_turn(double interval_s) {
  // Turns come on the ticks of the samples, which are never exactly a second apart.
  if (!is_worth_asking() || tool.service().busy() || now() + 0.5 < next) return false;
  next = now() + interval_s;
  return true;
}

void Bmc::sample_fans() {
  if (!fans_.take_turn(kFanIntervalSeconds)) return;
  fans_.tool.run({"ipmitool", "sdr", "type", "Fan"}, kBmcTimeoutSeconds, "",
                 [this](const std::optional<std::string>& output) {
                   last_fans_ = parse_fans(output.value_or(""));
                   rpm_.add(last_fans_.mean_rpm);
                   duty_.add(last_fans_.mean_duty_pct);
                   fans_.answered = rpm_.count() + duty_.count() > 0;
                   ++fans_.tries;
                 });
}

void Bmc::sample_power(double interval_s, const std::function<void(double watts)>& then) {
  if (!power_.take_turn(interval_s)) return;
  power_.tool.run({"ipmitool", "dcmi", "power", "reading"}, kBmcTimeoutSeconds, "",
                  [this, then](const std::optional<std::string>& output) {
                    const Reading watts = parse_server_power(output.value_or(""));
                    power_.answered = power_.answered || watts;
                    ++power_.tries;
                    if (watts) then(*watts);
                  });
}

}  // namespace servefit::qualify
