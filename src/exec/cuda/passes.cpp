#include "exec/cuda/kernels.h"
#include "exec/cuda/queue.h"
#include "exec/rope.h"

namespace servefit::exec::cuda {
namespace {

ChainJob chain_job(const Call& call, Resources& resources) {
  using enum ChainLink::Kind;
  std::vector<ChainLink> links;
  links.reserve(call.chain.size());
  for (const auto& [operation, other] : call.chain) {
    links.push_back({operation == Operation::add        ? add
                     : operation == Operation::multiply ? multiply
                                                        : silu,
                     other});
  }
  const void* rest =
      links.size() > 1 ? resources.upload(&links[1], (links.size() - 1) * sizeof(ChainLink)) : nullptr;
  return {call.output.spec.type,         call.inputs[0].data, call.output.data,
          call.output.spec.elements(),   links.front(),       static_cast<const ChainLink*>(rest),
          static_cast<int>(links.size())};
}

CopyJob copy_job(const Call& call) {
  const auto& [from, in] = call.inputs.back();
  const auto& [to, out] = call.output;
  if (call.operation == Operation::slice) {
    const std::int64_t width = out.elements() / in.rows();
    return {out.type, from, to, in.rows(), width, call.attributes.offset, in.columns(), 0, width};
  }
  const std::int64_t sequences = in.shape[0];
  const std::int64_t width = in.elements() / sequences;
  return {out.type,
          from,
          to,
          sequences,
          width,
          0,
          width,
          call.attributes.position * (width / in.shape[1]),
          out.elements() / sequences};
}

}  // namespace

Launch pass_launch(const Call& call, Resources& resources) {
  const auto bind = [stream = resources.queue.stream()](auto launch, auto job) -> Launch {
    return [=] { check(launch(job, stream), "launching a kernel"); };
  };
  const void* in = call.inputs[0].data;
  const Spec& spec = call.output.spec;
  switch (call.operation) {
    case Operation::rms_norm:
    case Operation::softmax:
      return bind(launch_rows, RowJob{spec.type, in, call.output.data, spec.rows(), spec.columns(),
                                      call.inputs.size() > 1 ? call.inputs[1].data : nullptr,
                                      static_cast<float>(call.attributes.epsilon)});
    case Operation::rope: {
      const std::vector<float> turns = turns_of(call);
      const auto* table =
          static_cast<const float*>(resources.upload(turns.data(), turns.size() * sizeof(float)));
      return bind(launch_rope, RopeJob{spec.type, in, call.output.data, spec.rows(), spec.shape[1],
                                       spec.shape[2], spec.columns() / 2, table});
    }
    case Operation::cast:
      return bind(launch_cast,
                  CastJob{call.inputs[0].spec.type, spec.type, in, call.output.data, spec.elements()});
    case Operation::slice:
    case Operation::insert: return bind(launch_copy, copy_job(call));
    default: return bind(launch_chain, chain_job(call, resources));
  }
}

}  // namespace servefit::exec::cuda
