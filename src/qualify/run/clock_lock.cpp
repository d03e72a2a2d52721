#include "qualify/run/clock_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/document.h"
#include "base/error.h"
#include "base/text.h"
#include "qualify/run/host.h"

namespace servefit::qualify {
namespace {

constexpr int kLockNoteVersion = 1;

// A restart undoes every change.
std::string boot_id() { return system_text("/proc/sys/kernel/random/boot_id"); }

}  // namespace

ClockLock::~ClockLock() {
  if (claim_ >= 0) ::close(claim_);
}

fs::path ClockLock::note_file() const {
  const Inventory& gpu = gpu_.inventory;
  return cache_folder() / "qualify" /
         (name_key(gpu.uuid.empty() ? fmt::format("{}{}", boot_id(), gpu.index) : gpu.uuid) + ".json");
}

// The claim ends with this process, however that ends.
bool ClockLock::claim() {
  if (claim_ >= 0) return true;
  std::error_code ignored;
  fs::create_directories(note_file().parent_path(), ignored);
  claim_ = ::open(note_file().replace_extension(".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (claim_ < 0)
    throw Unavailable(fmt::format(
        "{}: cannot note clock changes there; point SERVEFIT_CACHE at a folder that can be written",
        note_file().parent_path().string()));
  if (::flock(claim_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ::close(std::exchange(claim_, -1));
  return claim_ >= 0;
}

bool ClockLock::must_undo(std::string_view what) const {
  return std::find(to_undo_.begin(), to_undo_.end(), what) != to_undo_.end();
}

void ClockLock::write_note() const {
  if (std::error_code ignored; to_undo_.empty()) {
    fs::remove(note_file(), ignored);
    return;
  }
  write_file(note_file(), to_json_text(Node::map({{"version", kLockNoteVersion},
                                                  {"boot_id", boot_id()},
                                                  {"undo", Node::list_of(to_undo_)}})));
}

Change ClockLock::change(const std::string& what, Reading mhz, bool& maybe_changed) {
  const Service::Answer answer = ask_(change_request(what, mhz));
  Change result =
      answer.error.empty() ? Codec::read<Change>(answer.value) : Change{what, "failed", {}, answer.error};
  maybe_changed = result.outcome == "applied" || !answer.error.empty();
  if (what != "persistence") result.mhz = mhz;
  folder_.log(fmt::format("GPU {}: {} {}{}: {} {}", gpu_.inventory.index, mhz ? "set" : "restore", what,
                          result.mhz ? fmt::format(" to {} MHz", *result.mhz) : "", result.outcome,
                          result.detail));
  return result;
}

std::string ClockLock::undo_leftovers() {
  if (std::error_code absent; !fs::exists(note_file(), absent) || !claim()) return "";
  const Node note = read_json(note_file());
  if (note.at("version").number() != kLockNoteVersion)
    note.fail(
        "another release of servefit wrote this; reset the clocks with it, or by hand and delete the file");
  if (note.at("boot_id").text() == boot_id()) {
    for (const Node& what : note.at("undo").items()) to_undo_.push_back(what.text());
  }
  const std::string left = joined(to_undo_);
  const bool persistence = must_undo("persistence");
  restore();
  if (persistence && !must_undo("persistence")) gpu_.inventory.persistence = "disabled";
  if (left.empty()) return "";
  return fmt::format("GPU {}: an earlier run had left {} changed; {}", gpu_.inventory.index, left,
                     to_undo_.empty() ? "that is now undone" : "undoing it failed, as verbose.log shows");
}

void ClockLock::apply() {
  const Inventory& gpu = gpu_.inventory;
  const bool claimed = claim();
  for (const auto& [what, target] : {std::pair<std::string, Reading>{"persistence", 1},
                                     {"graphics_clock", gpu.max_graphics_mhz},
                                     {"memory_clock", gpu.max_memory_mhz}}) {
    if (what == "persistence" && gpu.persistence == "enabled") {
      gpu_.changes.push_back({what, "applied", {}, "it was on already"});
    } else if (!claimed || !target || (what == "persistence" && gpu.persistence.empty())) {
      gpu_.changes.push_back(
          {what,
           "skipped",
           {},
           claimed ? "the driver does not give its state or maximum" : "another run has locked this GPU"});
    } else {
      const bool noted = must_undo(what);
      if (!noted) to_undo_.push_back(what);
      write_note();
      bool changed = false;
      gpu_.changes.push_back(change(what, target, changed));
      if (!changed && !noted) to_undo_.pop_back();
    }
  }
  if (claimed) write_note();
}

void ClockLock::restore() {
  if (claim_ < 0) return;
  std::vector<std::string> left;
  for (const std::string& what : std::vector<std::string>(to_undo_.rbegin(), to_undo_.rend())) {
    bool ignored = false;
    const Change undone = change(what, {}, ignored);
    if (undone.outcome == "applied" || undone.outcome == "unsupported") continue;
    left.insert(left.begin(), what);
    for (Change& made : gpu_.changes) {
      if (made.what == what) made.restore_error = undone.detail;
    }
  }
  to_undo_ = left;
  // Undoing twice does no harm, so a note that is only partly done stays as it is.
  if (left.empty()) write_note();
}

}  // namespace servefit::qualify
