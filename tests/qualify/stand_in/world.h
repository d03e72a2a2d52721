// A simulated server, shared by all processes of a run through the file $STAND_IN/world.
//
// $STAND_IN_SCRIPT says how it behaves: "gpus=8 thermal=30 3.speed=0.35" gives eight GPUs that each overheat
// for 30 s, of which the fourth is slow. By default a GPU is a healthy H100 that sits at its power cap under
// load.
//
// Time is simulated. Whatever takes time sleeps in pass_time(), and the supervisor's clock moves on only when
// every process that it waits for is asleep. So an hour takes moments, and a busy host changes no result.
#pragma once

#include <array>
#include <atomic>

namespace stand_in {

inline constexpr double kNever = 1e18;
/// The clock at the start of the first run.
inline constexpr double kEpoch = 1000;

struct Gpu {
  double load_start;   ///< 0 until its first product
  double mixed_start;  ///< 0 until it has work from several streams
  double work_start;
  double work_end;
  double worked;  ///< seconds, before the work above
  bool persistent;
  bool xid_sent;
};

struct Sleeper {
  std::atomic<int> process;
  std::atomic<int> asleep;
  double until;
};

struct World {
  std::atomic<double> elapsed;
  std::atomic<int> supervisor;
  bool signalled;
  std::array<Gpu, 16> gpus;
  std::array<Sleeper, 256> sleepers;
};

World& world();
double now();

double script(const char* key, double otherwise = 0);
double script(int gpu, const char* key, double otherwise = 0);
/// Whether the script's `key` gives a time after the start of this GPU's load, and that has come.
bool has_come(int gpu, const char* key);

/// Sleeps on behalf of `process`, a child of the supervisor.
void pass_time(int process, double seconds);
void wake(Sleeper& sleeper);
/// Marks the GPU busy for that long from now.
void start_work(int gpu, double seconds);
bool is_busy(int gpu);
double watts(int gpu);

/// Adds a line to $STAND_IN/events.
void note(const char* what, int gpu);

}  // namespace stand_in
