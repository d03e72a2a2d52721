#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/intake.h"
#include "base/text.h"
#include "base/unfinished.h"

namespace servefit {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};

}  // namespace

std::string read_bytes(const fs::path& file, Bytes limit) {
  const auto refuse_above_limit = [&](std::uintmax_t size) {
    if (static_cast<double>(size) <= limit.value) return;
    throw InputError(
        fmt::format("{}: larger than the limit of {} for this kind of file; check that it is the right file",
                    file.string(), format_bytes(limit)));
  };
  const std::unique_ptr<std::FILE, CloseFile> in(std::fopen(file.c_str(), "rbe"));
  if (!in) throw InputError(fmt::format("{}: cannot open: {}; check the path", file.string(), last_error()));
  std::string bytes;
  std::error_code no_size;
  if (const auto size = fs::file_size(file, no_size); !no_size) {
    refuse_above_limit(size);
    bytes.reserve(size + 64);  // room for a parser's padding
  }
  // /dev/zero and its like never end, so there is no need to fill memory up to the limit.
  const bool endless = fs::is_character_file(file, no_size) && ::isatty(::fileno(in.get())) == 0;
  std::array<char, 1 << 16> block;  // NOLINT(*-member-init): filled by fread
  while (const std::size_t got = std::fread(block.data(), 1, block.size(), in.get())) {
    refuse_above_limit(endless ? UINTMAX_MAX : bytes.size() + got);
    bytes.append(block.data(), got);
  }
  if (std::ferror(in.get()) != 0) {
    throw InputError(fmt::format("{}: cannot read: {}; name a readable file", file.string(), last_error()));
  }
  return bytes;
}

std::string read_text(const fs::path& file, Bytes limit) {
  return decode_file(read_bytes(file, limit), file.string());
}

AtomicFile::AtomicFile(const fs::path& target) : target_(target) {
  std::error_code ignored;
  const fs::file_status status = fs::status(target, ignored);
  if (!target.has_filename()) cannot_create(target, target.empty() ? ENOENT : EISDIR);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    descriptor_ = ::open(target.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) cannot_create(target, errno);
    return;
  }
  if (fs::exists(status)) target_ = fs::canonical(target);  // replace a link's file, not the link
  temporary_ = claim_unfinished(target_.parent_path());
  int cause = 0;
  {
    const Uninterrupted held;  // or the file could appear just after another thread has cleared up
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    cause = errno;
  }
  if (descriptor_ < 0) {
    discard_unfinished(temporary_);
    cannot_create(target, cause);
  }
  if (fs::exists(status)) fs::permissions(temporary_, status.permissions(), ignored);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) discard_unfinished(temporary_);
}

void AtomicFile::write(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= 1 << 20) flush();
}

void AtomicFile::flush() {
  for (std::string_view rest = buffer_; !rest.empty();) {
    const auto written = ::write(descriptor_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
  }
  buffer_.clear();
}

void AtomicFile::commit() {
  flush();
  if (temporary_.empty()) return;
  if (::fsync(descriptor_) != 0 || ::close(std::exchange(descriptor_, -1)) != 0) fail();
  {
    const Uninterrupted held;
    std::error_code cause;
    if (target_.parent_path() != temporary_.parent_path())
      fs::create_directories(target_.parent_path(), cause);
    if (!cause) fs::rename(temporary_, target_, cause);
    if (cause) cannot_create(target_, cause.value());
  }
  discard_unfinished(std::exchange(temporary_, {}));
}

void AtomicFile::fail() const {
  throw Unavailable(fmt::format("{}: cannot write: {}{}", target_.string(), last_error(),
                                temporary_.empty() ? "" : "; the file is unchanged"));
}

void write_file(const fs::path& file, std::string_view bytes) {
  AtomicFile out(file);
  out.write(bytes);
  out.commit();
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == 0) return {};
  return value;
}

fs::path cache_folder() {
  if (const auto own = environment("SERVEFIT_CACHE")) return *own;
  if (const auto shared = environment("XDG_CACHE_HOME")) return fs::path(*shared) / "servefit";
  return fs::path(environment("HOME").value_or(".")) / ".cache" / "servefit";
}

}  // namespace servefit
