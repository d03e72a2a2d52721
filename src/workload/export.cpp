#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "workload/workload.h"

namespace servefit {

void export_workload(const Workload& workload, const fs::path& file) {
  if (workload.clients > 0) {
    throw InputError("a closed loop has no arrival times of its own to export; give --rate instead");
  }
  const Trace* trace = workload.trace.get();
  const bool json = lower(file.extension().string()).starts_with(".json");
  const bool prefixes = trace != nullptr && !trace->block_ids.empty();
  const bool reuse = workload.prefix > 0 || (trace != nullptr && !trace->reuse.empty());
  const std::uint64_t ids_per_pass = prefixes ? std::ranges::max(trace->block_ids) + std::uint64_t{1} : 0;
  const int block_tokens = trace != nullptr ? trace->block_tokens : Trace{}.block_tokens;

  RequestStream stream(workload);
  AtomicFile out(file);
  if (!json) {
    out.write("servefit_trace,arrival_s,input_tokens,output_tokens");
    out.write(reuse ? ",cached_tokens,prefix_block_tokens,prefix_ids\n" : "\n");
  }
  std::vector<std::uint64_t> ids;
  while (!stream.done()) {
    const Request request = stream.next();
    const std::string arrival =
        fmt::format("{}.{:09}", request.arrival / 1'000'000'000, request.arrival % 1'000'000'000);
    out.write(json
                  ? fmt::format(R"({{"servefit_trace":1,"arrival_s":{},"input_tokens":{},"output_tokens":{})",
                                arrival, request.input, request.output)
                  : fmt::format("1,{},{},{}", arrival, request.input, request.output));
    if (reuse) {
      ids.clear();
      for (const std::uint32_t id : request.prefix) ids.push_back(id + request.pass * ids_per_pass);
      out.write(json ? fmt::format(R"(,"cached_tokens":{},"prefix_block_tokens":{},"prefix_ids":[{}])",
                                   request.cached, block_tokens, fmt::join(ids, ","))
                     : fmt::format(",{},{},{}", request.cached, block_tokens, fmt::join(ids, " ")));
    }
    out.write(json ? "}\n" : "\n");
  }
  out.commit();
}

}  // namespace servefit
