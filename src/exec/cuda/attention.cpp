// Attention through cuDNN's fused kernels, and the only file that includes its front end.
#include <cudnn_frontend.h>

#include <array>
#include <cmath>
#include <map>

#include "exec/cuda/queue.h"

// The front end finds every cuDNN function through this.
void* cudnn_frontend::cudnn_dlhandle = nullptr;

namespace servefit::exec::cuda {
namespace {

namespace fe = cudnn_frontend;

const Library& cudnn_library() {
  static const Library library = [] {
    // cuDNN and the front end load these by name, without this module's search path.
    for (const char* name : {"cudart", "cublasLt", "nvrtc"}) Library(name, toolkit_files(name));
    Library loaded("cuDNN 9", {"libcudnn.so.9"});
    fe::cudnn_dlhandle = loaded.handle();
    return loaded;
  }();
  return library;
}

#define CUDNN(function) SERVEFIT_IMPORT(cudnn_library(), function)

void check_cudnn(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw Unavailable(std::string("cuDNN failed: ") + CUDNN(cudnnGetErrorString)(status));
}

/// The front end both returns errors and throws them.
void check_front_end(const std::function<fe::error_t()>& action) {
  std::string cause;
  try {
    fe::error_t result = action();
    if (result.is_good()) return;
    cause = result.get_message();
  } catch (const std::exception& error) {
    cause = error.what();
  }
  throw Unavailable("cuDNN cannot run this attention: " + cause.substr(0, cause.find('\n')) +
                    "; CUDNN_FRONTEND_LOG_INFO=1 CUDNN_FRONTEND_LOG_FILE=stderr says more");
}

enum Uid : std::int64_t { kQ = 1, kK, kV, kOut };

struct Sizes {
  Type type;
  std::int64_t sequences, queries, heads, length, kv_heads, width;
  auto operator<=>(const Sizes&) const = default;
};

/// cuDNN orders dimensions as sequences, heads, tokens, width. The strides say that ours lie token by token.
void describe_attention(fe::graph::Graph& graph, const Sizes& s) {
  graph.set_io_data_type(s.type == Type::bf16 ? fe::DataType_t::BFLOAT16 : fe::DataType_t::HALF)
      .set_intermediate_data_type(fe::DataType_t::FLOAT)
      .set_compute_data_type(fe::DataType_t::FLOAT);
  const auto lay_out = [&](fe::graph::Tensor_attributes& tensor, Uid uid, std::int64_t tokens,
                           std::int64_t heads) {
    tensor.set_name(std::to_string(uid))
        .set_uid(uid)
        .set_dim({s.sequences, heads, tokens, s.width})
        .set_stride({tokens * heads * s.width, s.width, heads * s.width, 1});
  };
  const auto input = [&](Uid uid, std::int64_t tokens, std::int64_t heads) {
    fe::graph::Tensor_attributes tensor;
    lay_out(tensor, uid, tokens, heads);
    return graph.tensor(tensor);
  };
  fe::graph::SDPA_attributes options;
  options.set_name("attention")
      .set_generate_stats(false)
      .set_attn_scale(1 / std::sqrt(static_cast<float>(s.width)));
  if (s.queries > 1) {
    options
        .set_diagonal_alignment(s.queries == s.length ? fe::DiagonalAlignment_t::TOP_LEFT
                                                      : fe::DiagonalAlignment_t::BOTTOM_RIGHT)
        .set_diagonal_band_right_bound(0);
  }
  const auto out = graph.sdpa(input(kQ, s.queries, s.heads), input(kK, s.length, s.kv_heads),
                              input(kV, s.length, s.kv_heads), options)[0];
  lay_out(out->set_output(true), kOut, s.queries, s.heads);
}

/// A queue's handle, and its latest plans: building one compiles a kernel, and layers repeat.
struct Planner {
  static constexpr std::size_t kMostPlans = 32;
  std::shared_ptr<cudnnContext> handle;
  std::map<Sizes, std::shared_ptr<fe::graph::Graph>> plans;

  std::shared_ptr<fe::graph::Graph> plan(const Sizes& sizes) {
    if (const auto found = plans.find(sizes); found != plans.end()) return found->second;
    auto graph = std::make_shared<fe::graph::Graph>();
    check_front_end([&] {
      describe_attention(*graph, sizes);
      return graph->build(handle.get(), {fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK});
    });
    if (plans.size() == kMostPlans) plans.clear();
    return plans[sizes] = graph;
  }
};

Planner& planner_of(Queue& queue) {
  if (!queue.cudnn) {
    cudnnHandle_t handle = nullptr;
    check_cudnn(CUDNN(cudnnCreate)(&handle));
    auto planner = std::make_shared<Planner>();
    planner->handle.reset(handle, CUDNN(cudnnDestroy));
    check_cudnn(CUDNN(cudnnSetStream)(handle, queue.stream()));
    queue.cudnn = planner;
  }
  return *static_cast<Planner*>(queue.cudnn.get());
}

}  // namespace

std::string cudnn_version() {
  if (!cudnn_library().absence().empty()) return "";
  const std::size_t version = CUDNN(cudnnGetVersion)();
  return "cuDNN " + std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
         std::to_string(version % 100);
}

std::string attention_refusal(const Queue& queue, Type type) {
  if (type == Type::fp32) return "cuDNN's attention takes bf16 or fp16";
  if (queue.compute_capability() < 80) return "cuDNN's attention needs compute capability 8.0";
  return cudnn_library().absence();
}

Launch attention_launch(const Call& call, Resources& resources) {
  const auto& q = call.inputs[0].spec.shape;
  const auto& k = call.inputs[1].spec.shape;
  Planner& planner = planner_of(resources.queue);
  const auto graph = planner.plan({call.output.spec.type, q[0], q[1], q[2], k[1], k[2], q[3]});
  std::int64_t bytes = 0;
  check_front_end([&] { return graph->get_workspace_size(bytes); });
  resources.reserve(bytes);
  std::unordered_map<std::int64_t, void*> addresses = {{kQ, call.inputs[0].data},
                                                       {kK, call.inputs[1].data},
                                                       {kV, call.inputs[2].data},
                                                       {kOut, call.output.data}};
  return [graph, addresses, handle = planner.handle.get(), &resources] {
    auto changed = addresses;  // the front end may add to it
    check_front_end([&] { return graph->execute(handle, changed, resources.scratch()); });
  };
}

}  // namespace servefit::exec::cuda
