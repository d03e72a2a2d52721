#include "collect/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

#include "base/csv.h"
#include "base/document.h"
#include "base/text.h"
#include "tables/folder.h"

namespace servefit {
namespace {

constexpr int kCollectionSchema = 1;
constexpr Bytes kMaxJournalSize = mebibytes(256);

struct KeyOfRow {
  static std::string whole(double count) { return fmt::format("{:.0f}", count); }

  RowKey operator()(const Gemm& s) const {
    const Dtype type = s.precision.weights;
    const char* fp8 = s.precision.scaling == Scaling::fixed ? "fp8_static" : "fp8";
    const char* format = type == Dtype::fp8     ? fp8
                         : type == Dtype::int8  ? "sq"
                         : type == Dtype::nvfp4 ? "nvfp4"
                                                : "bfloat16";
    return {"gemm",
            {{"op_name", "gemm"},
             {"gemm_dtype", format},
             {"m", whole(s.m)},
             {"n", whole(s.n)},
             {"k", whole(s.k)}}};
  }
  RowKey operator()(const Attention& s) const {
    const char* table = s.phase == Phase::decode ? "generation_attention" : "context_attention";
    return {table,
            {{"op_name", table},
             {"batch_size", whole(s.sequences)},
             {"isl", whole(s.queries)},
             {"num_heads", whole(s.heads)},
             {"num_key_value_heads", whole(s.kv_heads)},
             {"head_dim", whole(s.key_dim)},
             {"window_size", "0"},
             {"beam_width", "1"},
             {"attn_dtype", "bfloat16"},
             {"kv_cache_dtype", "bfloat16"},
             {"step", whole(s.cached)}}};
  }
  RowKey operator()(const Experts& s) const {
    return {"moe",
            {{"op_name", "moe"},
             {"moe_dtype", "bfloat16"},
             {"num_tokens", whole(s.tokens)},
             {"hidden_size", whole(s.hidden)},
             {"inter_size", whole(s.width)},
             {"topk", whole(s.top_k)},
             {"num_experts", whole(s.experts)},
             {"moe_tp_size", whole(s.tp)},
             {"moe_ep_size", whole(s.ep)},
             {"distribution", "uniform"}}};
  }
  // The table's rows stand for 3 m k bytes of traffic.
  RowKey operator()(const Elementwise& s) const {
    return {"scale_matrix",
            {{"op_name", "add"},
             {"m", whole(s.traffic.value / (3 * 4096))},
             {"k", "4096"},
             {"quant_dtype", "bfloat16"}}};
  }
  RowKey operator()(const Collective& s) const {
    return {"nccl",
            {{"op_name", "all_reduce"},
             {"nccl_dtype", "half"},
             {"num_gpus", whole(s.gpus)},
             {"message_size", whole(s.size.value / 2)}}};
  }
  RowKey operator()(const auto& /*other*/) const { throw ShapeRefused("no table holds such a shape"); }
};

std::string joined_cells(const RowKey& key) {
  std::string text;
  for (const auto& cell : key.cells) text += cell.second + ',';
  return text;
}

constexpr std::size_t kLeadingColumns = 4;

std::vector<std::string> columns_of(const RowKey& key) {
  std::vector<std::string> columns = {"framework", "version", "device", "kernel_source"};
  for (const auto& cell : key.cells) columns.push_back(cell.first);
  columns.insert(columns.end(), {"latency", "noise", "samples", "dropped", "throttled", "cold"});
  return columns;
}

/// Of the library that multiplies matrices.
std::string product_library_version(const std::string& versions) {
  for (const std::string_view part : split(versions, ',')) {
    const auto words = split(trim(part), ' ');
    if (words.size() == 2 && (words[0] == "oneDNN" || words[0] == "cuBLASLt")) return std::string(words[1]);
  }
  return "0";
}

[[noreturn]] void fail_to_write(const fs::path& path) {
  throw InputError(
      fmt::format("cannot write {}: {}; choose another --out", path.string(), std::strerror(errno)));
}

/// A descriptor that closes with its last owner.
std::shared_ptr<const int> open_descriptor(const fs::path& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC);
  if (descriptor < 0) fail_to_write(path);
  return {new int(descriptor), [](const int* held) {
            ::close(*held);
            delete held;
          }};
}

}  // namespace

RowKey row_key(const Shape& shape) { return std::visit(KeyOfRow{}, shape); }

Journal::Journal(const fs::path& root, const std::string& name, exec::DeviceInfo device)
    : device_(std::move(device)),
      version_(product_library_version(device_.versions)),
      folder_(root / "data" / name / kLibraryEngine / version_) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error)
    throw InputError(
        fmt::format("cannot make {}: {}; choose another --out", folder_.string(), error.message()));
  lock_ = open_descriptor(folder_, O_RDONLY);
  // A process that was just killed holds the lock until its memory is freed.
  for (int tries = 0; ::flock(*lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++tries) {
    if (tries == 20)
      throw Unavailable(fmt::format("another collect is writing {}; wait for it to end", folder_.string()));
    ::usleep(50'000);
  }
  refuse_other_device();
}

void Journal::refuse_other_device() const {
  const fs::path file = folder_ / "collection_meta.yaml";
  if (!fs::exists(file)) return;
  const Node meta = read_document(file);
  if (meta.at("schema").number() != kCollectionSchema)
    meta.at("schema").fail("written by another servefit; choose a new --out");
  const std::pair<const char*, std::string> facts[] = {{"name", device_.name},
                                                       {"processors", std::to_string(device_.processors)},
                                                       {"versions", device_.versions}};
  for (const auto& [key, now] : facts) {
    const Node& then = meta.at("device").at(key);
    if (then.text() == now) continue;
    then.fail(
        fmt::format("these tables were measured with {}, and this run has {}; choose a new --out or --name",
                    quote(then.text()), quote(now)));
  }
}

Journal::Rows& Journal::rows_like(const RowKey& key) {
  const auto [place, fresh] = tables_.try_emplace(key.table);
  const fs::path file = file_of(key.table);
  if (!fresh || !fs::exists(file)) return place->second;
  // Only a power cut or a full disk leaves half a row.
  std::string bytes = read_bytes(file, kMaxJournalSize);
  if (!bytes.empty() && !bytes.ends_with('\n')) {
    bytes.erase(bytes.rfind('\n') + 1);
    write_file(file, bytes);
  }
  if (bytes.empty()) return place->second;
  const std::string text = decode_text(std::move(bytes));
  CsvReader csv(text, file.string(), {"latency", "op_name", "noise", "samples"});
  if (csv.header() != columns_of(key) || text.find(",latency,") == std::string::npos) {
    throw InputError(fmt::format(
        "{}: its columns or separator were changed, so rows cannot be added; move it away", file.string()));
  }
  const std::size_t first = kLeadingColumns;
  const std::size_t results = first + key.cells.size();
  while (csv.next()) {
    RowKey row = key;
    for (std::size_t i = 0; i < row.cells.size(); ++i) row.cells[i].second = csv.text(first + i);
    const auto count = [&](std::size_t column) {
      return static_cast<int>(csv.integer(results + column, 0, 1 << 30));
    };
    place->second.emplace(joined_cells(row),
                          KernelTiming{milliseconds(csv.number(results, 1e-9, 1e9)), csv.number(results + 1),
                                       count(2), count(3), count(4) != 0, count(5) != 0});
  }
  return place->second;
}

std::optional<KernelTiming> Journal::find(const RowKey& key) {
  const Rows& rows = rows_like(key);
  const auto found = rows.find(joined_cells(key));
  return found == rows.end() ? std::nullopt : std::optional(found->second);
}

void Journal::add(const RowKey& key, const KernelTiming& m) {
  rows_like(key).emplace(joined_cells(key), m);
  const fs::path file = file_of(key.table);
  CsvWriter csv;
  if (!fs::exists(file) || fs::is_empty(file)) {
    for (const std::string& column : columns_of(key)) csv.text(column);
    csv.end_row();
    write_file(file, csv.take());
  }
  csv.text(kLibraryEngine)
      .text(version_)
      .text(device_.name)
      .text(device_.compute_capability > 0 ? "cuda_libraries" : "cpu_libraries");
  for (const auto& cell : key.cells) csv.text(cell.second);
  csv.text(fmt::format("{:.7g}", to_ms(m.time)))
      .text(fmt::format("{:.4f}", m.noise))
      .number(m.samples)
      .number(m.dropped)
      .number(m.throttled ? 1 : 0)
      .number(m.cold ? 1 : 0);
  csv.end_row();
  const std::string row = csv.take();
  const auto descriptor = open_descriptor(file, O_WRONLY | O_APPEND);
  const auto size = ::lseek(*descriptor, 0, SEEK_END);
  const auto written = ::write(*descriptor, row.data(), row.size());
  if (written == std::ssize(row)) return;
  const int cause = written >= 0 && ::ftruncate(*descriptor, size) == 0 ? ENOSPC : errno;
  throw Unavailable(fmt::format("cannot add to {}: {}; make room, and run again to resume", file.string(),
                                std::strerror(cause)));
}

void Journal::mark(bool complete) const {
  Node tables = Node::map();
  for (const char* table :
       {"gemm", "context_attention", "generation_attention", "moe", "scale_matrix", "nccl"}) {
    if (!complete || fs::exists(file_of(table)))
      tables.set(fmt::format("{}_perf", table), Node::map({{"status", complete ? "complete" : "partial"}}));
  }
  const Node meta =
      Node::map({{"schema", kCollectionSchema},
                 {"note", "Library kernels run by servefit's executor, not an inference engine's own."},
                 {"runtime", Node::map({{"framework", kLibraryEngine}, {"version", version_}})},
                 {"device", Node::map({{"name", device_.name},
                                       {"uuid", device_.uuid},
                                       {"pci_bus_id", device_.pci_bus_id},
                                       {"processors", device_.processors},
                                       {"cache_bytes", device_.cache_bytes},
                                       {"versions", device_.versions}})},
                 {"tables", tables}});
  write_file(folder_ / "collection_meta.yaml", to_yaml_text(meta));
}

}  // namespace servefit
