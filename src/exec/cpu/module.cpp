// The CPU back end: memory, threads, and programs as flat arrays of function pointers.
#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <fstream>

#include "exec/cpu/kernels.h"
#include "exec/meeting.h"

namespace servefit::exec::cpu {
namespace {

/// The rest of the first line of a kernel's file that starts with `key`.
std::string system_fact(const std::string& file, std::string_view key = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(key)) return line.erase(0, line.find_first_not_of(": \t", key.size()));
  }
  return "";
}

std::int64_t system_number(const std::string& file, std::string_view key = "") {
  return std::strtoll(system_fact(file, key).c_str(), nullptr, 10);
}

/// `key` of /proc/meminfo, or what a container's limit leaves after `used`.
std::int64_t memory_size(std::string_view key, std::int64_t used) {
  const std::int64_t machine = system_number("/proc/meminfo", key) * 1024;
  const std::int64_t limit = system_number("/sys/fs/cgroup/memory.max");
  return limit > 0 ? std::clamp<std::int64_t>(limit - used, 0, machine) : machine;
}

std::int64_t available_bytes() {
  return memory_size("MemAvailable", system_number("/sys/fs/cgroup/memory.stat", "anon "));
}

/// Every page is touched, so that none faults during a run and the kernel's free figure stays true.
void* allocate_pages(std::int64_t bytes) {
  constexpr std::int64_t kHugePage = 2 << 20;
  if (bytes >= 4 * kHugePage && bytes > available_bytes()) return nullptr;
  const std::int64_t alignment = bytes >= kHugePage ? kHugePage : 256;
  void* data = nullptr;
  if (posix_memalign(&data, alignment, bytes) != 0) return nullptr;
  if (alignment == kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
  split_range(bytes, kHugePage, [&](std::int64_t begin, std::int64_t end, int) {
    for (; begin < end; begin += 4096) static_cast<volatile char*>(data)[begin] = 0;
  });
  return data;
}

/// Where the ranks of an all-reduce meet.
struct Group : Meeting {
  explicit Group(std::size_t ranks) : Meeting(ranks), inputs(ranks) {}
  std::vector<const Operand*> inputs;
};

Kernel all_reduce_kernel(const Call& call, Scratch& scratch, Group& group, std::size_t rank) {
  scratch.reserve(2 * call.output.spec.elements());
  return [call, rank, &scratch, &group] {
    const Spec& spec = call.output.spec;
    const std::int64_t count = spec.elements();
    float* sum = scratch.data;
    group.inputs[rank] = call.inputs.data();
    group.meet();
    const bool agreed =
        std::ranges::all_of(group.inputs, [&](const Operand* in) { return in->spec == spec; });
    std::fill_n(sum, count, 0.0F);
    for (std::size_t other = 0; agreed && other < group.inputs.size(); ++other) {
      widen(spec.type, group.inputs[other]->data, sum + count, count);
      add_row(sum, 1, sum + count, count);
    }
    group.meet();
    if (!agreed) throw InputError("the ranks of an all_reduce give tensors of different shapes or types");
    narrow(spec.type, sum, call.output.data, count);
  };
}

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

/// Some sandboxes count a thread's time in ticks of 10 ms, which would time a short run as nothing.
bool thread_clock_is_fine() {
  static const bool fine = [] {
    int steps = 0;
    for (int read = 0; read < 16; ++read) {
      const double before = thread_seconds();
      steps += thread_seconds() > before ? 1 : 0;
    }
    return steps > 8;
  }();
  return fine;
}

class CpuProgram final : public Program {
 public:
  CpuProgram(std::span<const Call> calls, Group& group, std::size_t rank) : waits_(group.inputs.size() > 1) {
    omp_set_num_threads(thread_count());
    steps_.reserve(calls.size());
    for (const Call& call : calls) {
      if (is_tiny(call)) {
        const Link& link = call.chain.front();
        steps_.push_back({link.operation == Operation::add ? tiny<std::plus<>> : tiny<std::multiplies<>>,
                          call.output.data, call.inputs[0].data,
                          link.other != nullptr ? link.other : call.inputs[0].data,
                          call.output.spec.elements()});
      } else {
        kernels_.push_back(prepare(call, group, rank));
        threaded_ =
            threaded_ || (thread_count() > 1 && (call.chain.empty() || call.output.spec.elements() > kGrain));
        steps_.push_back({[](const Step& step) { (*static_cast<Kernel*>(step.out))(); }, &kernels_.back()});
      }
    }
    space_.reset(allocate_pages(std::max<std::int64_t>(scratch_.floats, 1) * std::int64_t{sizeof(float)}));
    if (!space_) throw Unavailable("out of memory for the kernels' working space; use smaller tensors");
    scratch_.data = static_cast<float*>(space_.get());
  }

  void run(std::int64_t times) override {
    omp_set_num_threads(thread_count());
    for (; times > 0; --times) {
      for (const Step& step : steps_) step.run(step);
    }
  }

  // One thread's own CPU time leaves out what other processes take. With several there is only the wall
  // clock.
  Timing time(std::int64_t times) override {
    const double before = thread_seconds();
    const Seconds wall = Program::time(times).elapsed;
    const Seconds busy{thread_seconds() - before};
    if (waits_ || busy.value <= 0 || !thread_clock_is_fine()) return {wall};
    if (!threaded_) return {std::min(busy, wall)};
    return {wall, std::min(1.0, busy / wall)};
  }

 private:
  struct Step {
    void (*run)(const Step&);
    void* out;
    const void* a;
    const void* b;
    std::int64_t count;
  };

  /// For these the call costs more than the work, so their operands lie in the step itself.
  static bool is_tiny(const Call& call) {
    return call.chain.size() == 1 && call.operation != Operation::silu &&
           call.output.spec.type == Type::fp32 && call.output.spec.elements() < 8;
  }

  template <class Combine>
  static void tiny(const Step& step) {
    const auto* a = static_cast<const float*>(step.a);
    const auto* b = static_cast<const float*>(step.b);
    for (std::int64_t i = step.count - 1; i >= 0; --i)
      static_cast<volatile float*>(step.out)[i] = Combine{}(a[i], b[i]);
  }

  Kernel prepare(const Call& call, Group& group, std::size_t rank) {
    switch (call.operation) {
      case Operation::add:
      case Operation::multiply:
      case Operation::silu: return chain_kernel(call);
      case Operation::rms_norm:
      case Operation::softmax:
      case Operation::rope: return row_kernel(call, scratch_);
      case Operation::gemm: return gemm_kernel(call, scratch_);
      case Operation::attention: return attention_kernel(call, scratch_);
      case Operation::moe: return moe_kernel(call, scratch_);
      case Operation::all_reduce: return all_reduce_kernel(call, scratch_, group, rank);
      default: return copy_kernel(call);
    }
  }

  bool waits_;
  bool threaded_ = false;
  std::vector<Step> steps_;
  std::deque<Kernel> kernels_;
  Scratch scratch_;
  std::unique_ptr<void, void (*)(void*)> space_{nullptr, std::free};
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::shared_ptr<Group> group, std::size_t rank) : group_(std::move(group)), rank_(rank) {}

  DeviceInfo info() override {
    DeviceInfo info{.name = system_fact("/proc/cpuinfo", "model name"),
                    .processors = thread_count(),
                    .memory_bytes = memory_size("MemTotal", 0),
                    .versions = library_version()};
    if (info.name.empty()) info.name = "CPU";
    for (const char level : {'0', '1', '2', '3'}) {
      const std::string file = std::string("/sys/devices/system/cpu/cpu0/cache/index") + level + "/size";
      info.cache_bytes = std::max(info.cache_bytes, system_number(file) * 1024);
    }
    if (info.cache_bytes == 0) info.cache_bytes = 32 << 20;
    return info;
  }

  std::int64_t free_bytes() override { return available_bytes(); }

  std::string refusal(Operation operation, Type type) override {
    const bool runs = operation == Operation::cast || type == Type::fp32 || type == Type::bf16 ||
                      (operation == Operation::gemm && type == Type::int8);
    return runs ? "" : "the CPU back end computes in fp32 and bf16, and multiplies matrices in int8 too";
  }

  void* allocate(std::int64_t bytes) override { return allocate_pages(bytes); }
  void release(void* data) noexcept override { std::free(data); }
  void copy_in(void* to, const void* host, std::int64_t bytes) override { std::memcpy(to, host, bytes); }
  void copy_out(void* host, const void* from, std::int64_t bytes) override { std::memcpy(host, from, bytes); }
  void fill(const Operand& tensor, Pattern pattern) override { fill_pattern(tensor, pattern); }
  std::uint64_t mismatches(const Operand& tensor, const void* expected, Pattern pattern) override {
    return count_mismatches(tensor, expected, pattern);
  }
  std::unique_ptr<Program> compile(std::span<const Call> calls) override {
    return std::make_unique<CpuProgram>(calls, *group_, rank_);
  }

 private:
  std::shared_ptr<Group> group_;
  std::size_t rank_;
};

class CpuModule final : public Module {
  int device_count() override {
    thread_count();  // refuses a bad setting before any work
    return 1;
  }

  std::vector<std::unique_ptr<Backend>> open(std::span<const int> devices) override {
    const auto group = std::make_shared<Group>(devices.size());
    std::vector<std::unique_ptr<Backend>> ranks(devices.size());
    for (std::size_t rank = 0; rank < ranks.size(); ++rank)
      ranks[rank] = std::make_unique<CpuBackend>(group, rank);
    return ranks;
  }
};

}  // namespace

int thread_count() {
  static const int count = [] {
    const char* given = std::getenv("SERVEFIT_THREADS");
    if (given == nullptr || *given == 0) return omp_get_max_threads();
    char* end = nullptr;
    const long wanted = std::strtol(given, &end, 10);
    if (*end != 0 || wanted < 1 || wanted > 1024)
      throw InputError("SERVEFIT_THREADS is not a whole number from 1 to 1,024; correct or unset it");
    return static_cast<int>(wanted);
  }();
  return count;
}

void split_range(std::int64_t count, std::int64_t grain,
                 void (*part)(const void*, std::int64_t, std::int64_t, int), const void* body) {
  if (thread_count() == 1) return part(body, 0, count, 0);
  const std::int64_t grains = (count + grain - 1) / grain;
  std::exception_ptr failure;
  // Always the whole team: a change of size makes OpenMP end and start threads.
#pragma omp parallel num_threads(thread_count())
  {
    const int thread = omp_get_thread_num();
    const std::int64_t begin = grains * thread / omp_get_num_threads() * grain;
    const std::int64_t end = std::min(count, grains * (thread + 1) / omp_get_num_threads() * grain);
    try {
      if (begin < end) part(body, begin, end, thread);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace servefit::exec::cpu

extern "C" __attribute__((visibility("default"))) servefit::exec::Module* servefit_module_1() {
  static servefit::exec::cpu::CpuModule module;
  return &module;
}
