#include "qualify/stand_in/world.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace stand_in {
namespace {

int open_in_folder(const char* name, int flags) {
  std::array<char, 4096> path{};
  static_cast<void>(std::snprintf(path.data(), path.size(), "%s/%s", std::getenv("STAND_IN"), name));
  return ::open(path.data(), flags | O_CREAT | O_CLOEXEC, 0666);
}

}  // namespace

World& world() {
  static World* const shared = [] {
    const int file = open_in_folder("world", O_RDWR);
    if (::ftruncate(file, sizeof(World)) != 0) std::abort();
    void* memory = ::mmap(nullptr, sizeof(World), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    ::close(file);
    return static_cast<World*>(memory);
  }();
  return *shared;
}

double now() { return kEpoch + world().elapsed; }

double script(const char* key, double otherwise) {
  static const char* const text = std::getenv("STAND_IN_SCRIPT");
  const std::size_t length = std::strlen(key);
  for (const char* at = text; at != nullptr && (at = std::strstr(at, key)) != nullptr; at += length) {
    if ((at == text || at[-1] == ' ') && at[length] == '=') return std::strtod(at + length + 1, nullptr);
  }
  return otherwise;
}

double script(int gpu, const char* key, double otherwise) {
  std::array<char, 64> own{};
  static_cast<void>(std::snprintf(own.data(), own.size(), "%d.%s", gpu, key));
  return script(own.data(), script(key, otherwise));
}

bool has_come(int gpu, const char* key) {
  const double start = world().gpus.at(gpu).load_start;
  return start > 0 && now() >= start + script(gpu, key, kNever);
}

void pass_time(int process, double seconds) {
  for (Sleeper& sleeper : world().sleepers) {
    if (int free = 0; sleeper.process != process && !sleeper.process.compare_exchange_strong(free, process))
      continue;
    sleeper.until = now() + seconds;
    sleeper.asleep = 1;
    ::kill(world().supervisor, SIGURG);
    while (sleeper.asleep != 0) ::syscall(SYS_futex, &sleeper.asleep, FUTEX_WAIT, 1, nullptr);
    return;
  }
  std::abort();
}

void wake(Sleeper& sleeper) {
  sleeper.asleep = 0;
  ::syscall(SYS_futex, &sleeper.asleep, FUTEX_WAKE, 1);
}

void start_work(int gpu, double seconds) {
  Gpu& state = world().gpus.at(gpu);
  state.worked += state.work_end - state.work_start;
  state.work_start = now();
  state.work_end = now() + seconds;
}

bool is_busy(int gpu) { return world().gpus.at(gpu).work_end >= now(); }

double watts(int gpu) { return is_busy(gpu) ? script(gpu, "watts", 700) : 100; }

void note(const char* what, int gpu) {
  const int file = open_in_folder("events", O_WRONLY | O_APPEND);
  ::dprintf(file, "%s %d\n", what, gpu);
  ::close(file);
}

}  // namespace stand_in
