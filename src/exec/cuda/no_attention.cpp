// Built instead of attention.cpp where cuDNN's headers are missing.
#include "exec/cuda/queue.h"

namespace servefit::exec::cuda {

std::string cudnn_version() { return ""; }

std::string attention_refusal(const Queue& /*queue*/, Type /*type*/) {
  return "the CUDA back end was built without the headers of cuDNN 9 and nvidia-cudnn-frontend; see "
         "docs/graph.md";
}

Launch attention_launch(const Call& call, Resources& resources) {
  throw Unavailable(attention_refusal(resources.queue, call.output.spec.type));
}

}  // namespace servefit::exec::cuda
