// All-reduce through NCCL, with a communicator for each rank in this process. Toolkits come without nccl.h,
// so the few calls, which are the same in every NCCL 2, are declared here.
#include <set>
#include <thread>

#include "exec/cuda/queue.h"

extern "C" {
int ncclGetVersion(int* version);
const char* ncclGetErrorString(int result);
int ncclCommInitAll(ncclComm** communicators, int count, const int* devices);
int ncclCommGetAsyncError(ncclComm* communicator, int* result);
int ncclCommDestroy(ncclComm* communicator);
int ncclCommAbort(ncclComm* communicator);
int ncclAllReduce(const void* in, void* out, std::size_t count, int type, int reduction,
                  ncclComm* communicator, cudaStream_t stream);
}

namespace servefit::exec::cuda {
namespace {

constexpr int kNcclInProgress = 7;
constexpr int kNcclSum = 0;
constexpr int kNcclFp16 = 6;
constexpr int kNcclFp32 = 7;
constexpr int kNcclBf16 = 9;

const Library& nccl_library() {
  static const Library library("NCCL", {"libnccl.so.2"});
  return library;
}

#define NCCL(function) SERVEFIT_IMPORT(nccl_library(), function)

void check_nccl(int result) {
  if (result == 0) return;
  throw Unavailable(std::string("NCCL failed: ") + NCCL(ncclGetErrorString)(result) +
                    "; NCCL_DEBUG=WARN says more");
}

}  // namespace

std::string nccl_refusal() { return nccl_library().absence(); }

std::string nccl_version() {
  int version = 0;
  if (!nccl_refusal().empty() || NCCL(ncclGetVersion)(&version) != 0) return "";
  return "NCCL " + std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
         std::to_string(version % 100);
}

void join_ranks(std::span<Queue* const> queues) {
  std::vector<int> devices;
  for (const Queue* queue : queues) devices.push_back(queue->device());
  if (std::set(devices.begin(), devices.end()).size() < devices.size())
    throw InputError("a group names one GPU twice");
  std::vector<ncclComm*> made(devices.size());
  check_nccl(NCCL(ncclCommInitAll)(made.data(), static_cast<int>(devices.size()), devices.data()));
  const auto meeting = std::make_shared<Meeting>(made.size());
  for (std::size_t rank = 0; rank < made.size(); ++rank) {
    Queue& queue = *queues[rank];
    queue.ranks = static_cast<int>(made.size());
    queue.meeting = meeting;
    queue.communicator.reset(made[rank], [&queue, destroy = NCCL(ncclCommDestroy)](ncclComm* communicator) {
      if (!queue.broken) destroy(communicator);
    });
  }
}

void check_communicator(Queue& queue, bool overdue) {
  if (queue.broken) throw Unavailable("NCCL failed earlier on this GPU");
  int result = 0;
  check_nccl(NCCL(ncclCommGetAsyncError)(queue.communicator.get(), &result));
  if (result == kNcclInProgress) result = 0;
  if (result == 0 && !overdue) return;
  queue.broken = true;
  // Aborting stops the kernels at once, but then waits for the graphs that hold them, which outlive this
  // call.
  std::thread(NCCL(ncclCommAbort), queue.communicator.get()).detach();
  check_nccl(result);
  throw Unavailable("all_reduce made no progress in 300 s; every rank must run it, each on its own thread");
}

Launch all_reduce_launch(const Call& call, Queue& queue) {
  const Spec& spec = call.output.spec;
  const void* in = call.inputs[0].data;
  void* out = call.output.data;
  if (queue.ranks == 1) {
    return [=, stream = queue.stream()] {
      if (in != out)
        check(cudaMemcpyAsync(out, in, spec.bytes(), cudaMemcpyDeviceToDevice, stream), "copying");
    };
  }
  const int type = spec.type == Type::fp32 ? kNcclFp32 : spec.type == Type::bf16 ? kNcclBf16 : kNcclFp16;
  return [=, &queue] {
    check_communicator(queue, false);
    check_nccl(NCCL(ncclAllReduce)(in, out, spec.elements(), type, kNcclSum, queue.communicator.get(),
                                   queue.stream()));
  };
}

}  // namespace servefit::exec::cuda
