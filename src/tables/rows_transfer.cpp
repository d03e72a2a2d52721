// The rows of collectives and of the exchange of tokens between experts.
#include <array>

#include "tables/row_reader.h"

namespace servefit {
namespace {

void add_transfer(RowReader& in, const Shape& shape, int gpus, Seconds time, int rank = 0) {
  if (gpus < 2 || in.context.device.tier_for(gpus) == nullptr) return;
  in.add({.shape = shape, .time = time, .rank = static_cast<std::uint8_t>(std::min(rank, UINT8_MAX))});
}

std::optional<CollectiveKind> collective_named(const std::string& name) {
  const std::string key = name_key(name);
  if (key == "allgather") return CollectiveKind::all_gather;
  if (key == "reducescatter") return CollectiveKind::reduce_scatter;
  if (key == "alltoall") return CollectiveKind::all_to_all;
  return key == "allreduce" || key.empty() ? std::optional(CollectiveKind::all_reduce) : std::nullopt;
}

// The rank keeps two versions from mixing in one series.
// Eager rows include launch time. They are dropped, except on Intel GPUs, where the engine runs them that
// way.
void decode_collective(RowReader& in) {
  const bool custom = in.context.table == "custom_allreduce";
  const auto gpus = in.size("num_gpus");
  const auto elements = in.size("message_size");
  const auto latency = in.number("latency");
  const auto kind = in.word("op_name", collective_named);
  const auto narrow = in.mentions("nccl_dtype", "int8");
  const auto eager_kernel = in.mentions("kernel_source", "_eager");
  const auto eager_backend = in.mentions("backend", "_eager");
  in.each([&] {
    const bool eager = eager_kernel() || eager_backend();
    if ((!custom && !kind()) || (eager && in.context.device.vendor != "intel")) return;
    const Collective shape{custom ? CollectiveKind::all_reduce : *kind(),
                           Bytes{elements() * (narrow() ? 1.0 : 2.0)}, gpus()};
    add_transfer(in, shape, gpus(), milliseconds(latency()),
                 2 * in.context.source + (narrow() || eager ? 1 : 0));
  });
}

// DeepEP dispatches in fp8, and its times are in microseconds. Engines use its low-latency mode for decode,
// at up to 256 tokens a GPU, and its normal mode above.
void decode_deepep(RowReader& in) {
  constexpr int usual_sms = 20;
  constexpr int low_latency_tokens = 256;
  const bool normal = in.context.table.ends_with("normal");
  const auto nodes = in.size("node_num");
  const auto tokens = in.size("num_token");
  const auto hidden = in.size("hidden_size");
  const auto experts = in.size("num_experts");
  const auto top_k = in.size("num_topk");
  const auto sms = in.count_or("dispatch_sms", usual_sms);
  std::vector parts = {in.number(normal ? "dispatch_transmit_us" : "dispatch_avg_t_us"),
                       in.number(normal ? "combine_transmit_us" : "combine_avg_t_us")};
  for (const char* name : {"dispatch_notify_us", "combine_notify_us"}) {
    if (normal) parts.push_back(in.number(name));
  }
  in.each([&] {
    if (sms() != usual_sms || nodes() > 1024 || normal != (tokens() > low_latency_tokens)) return;
    double total = 0;
    for (const auto& part : parts) total += part();
    const int gpus = nodes() * in.context.device.devices_per_node;
    add_transfer(in, ExpertExchange{1.0 * tokens(), hidden(), experts(), top_k(), gpus, Dtype::fp8}, gpus,
                 microseconds(total));
  });
}

// A round trip is the sum of up to three rows: prepare, dispatch and combine.
void decode_alltoall(RowReader& in) {
  const auto tokens = in.size("num_tokens");
  const auto hidden = in.size("hidden_size");
  const auto experts = in.size("num_experts");
  const auto top_k = in.size("topk");
  const auto gpus = in.size("moe_ep_size");
  const auto latency = in.number("latency");
  const auto precision = in.precision("moe_dtype");
  const auto two_sided = in.mentions("kernel_source", "twosided");
  const auto step = in.word("op_name", [](const std::string& name) -> std::size_t {
    return name.ends_with("prepare") ? 0 : name.ends_with("dispatch") ? 1 : name.ends_with("combine") ? 2 : 3;
  });
  std::map<std::array<int, 7>, std::array<Seconds, 4>> trips;
  in.each([&] {
    if (!precision()) return;
    const std::array key = {
        tokens(),           hidden(), experts(), top_k(), gpus(), static_cast<int>(precision()->activations),
        two_sided() ? 1 : 0};
    if (!in.accept(milliseconds(latency()))) return;
    Seconds& part = trips[key].at(step());
    if (part.value == 0) part = milliseconds(latency());
  });
  for (const auto& [key, parts] : trips) {
    if (parts[1].value == 0 || parts[2].value == 0) continue;
    const ExpertExchange shape{1.0 * key[0], key[1], key[2], key[3], key[4], static_cast<Dtype>(key[5])};
    add_transfer(in, shape, shape.gpus, parts[0] + parts[1] + parts[2], key[6]);
  }
}

}  // namespace

void decode_transfer_rows(RowReader& in) {
  if (in.context.family != KernelFamily::exchange) return decode_collective(in);
  if (in.context.table == "trtllm_alltoall") return decode_alltoall(in);
  decode_deepep(in);
}

}  // namespace servefit
