// A module's row is its projections, its attention kernel and, if it is sparse, its indexer. The projections
// are priced from the GEMM tables and taken off. Once a query has 2,048 keys to choose from, sparse attention
// costs no more, so whatever the rest gains with length from there is the indexer's. Below that length the
// indexer is small and is modelled.
#include "tables/repair.h"

#include "kernel/roofline.h"
#include "tables/block.h"

namespace servefit {
namespace {

// An indexer scores at about half the matrix peak, and then selects.
constexpr Efficiency kIndexerEfficiency{.compute = 0.4, .memory = 0.7};

}  // namespace

// The second test spares kernels that differ by a quantising pass or two: a launch from Python costs more.
bool times_the_host(Seconds floor, Seconds peer_floor) {
  return floor > 3 * peer_floor && floor - peer_floor > microseconds(25);
}

KernelTable without_host_time(const Device& device, const KernelTable& suspect, const KernelTable& peer,
                              const std::string& peer_name) {
  KernelTable::History history = suspect.history();
  history.floor = suspect.small_size_floor();
  history.peer_floor = peer.small_size_floor();
  history.peer = peer_name;
  const Seconds distorted_below = 4 * history.floor;
  std::vector<KernelRow> rows;
  for (KernelRow row : suspect.rows()) {
    const std::optional<Seconds> other = peer.time_of(device, row.shape);
    if (other.value_or(row.time) < distorted_below && row.time > 1.25 * other.value_or(Seconds{})) {
      ++history.replaced;
      if (!other) continue;
      row.time = *other;
      row.state = KernelRow::State::replaced;
    }
    rows.push_back(row);
  }
  return {device, rows, history};
}

std::vector<KernelRow> kernel_rows_of_block(const Device& device, const KernelVariant& variant,
                                            const KernelTable& block, bool indexer,
                                            const std::function<Seconds(const Shape&)>& time_of_part) {
  std::vector<KernelRow> rows;
  TableKey last;
  Seconds around;                    // the same along a run of rows that differ only in their cached tokens
  std::optional<Seconds> saturated;  // the run's attention time with every key in use
  for (KernelRow row : block.rows()) {
    const AttentionBlock whole = block_of(variant, std::get<Attention>(row.shape));
    const bool sparse = whole.kernel.kind == AttentionKind::sparse_mla;
    const TableKey key = key_of(row.shape);
    if (!key.shares(last, key.levels - 1U) || (!sparse && whole.kernel.phase == Phase::prefill)) {
      around = {};
      for (const Shape& part : parts_around(whole)) around += time_of_part(part);
      saturated.reset();
    }
    last = key;
    const Seconds rest = row.time - around;
    const Seconds modelled =
        sparse ? modelled_time(device, indexer_of(whole), kIndexerEfficiency) : Seconds{};
    const Seconds attention = saturated.value_or(rest - modelled);
    if (indexer) row.shape = indexer_of(whole);
    if (indexer && !saturated) row.state = KernelRow::State::modelled;
    row.time = std::max(indexer ? rest - attention : attention, modelled_time(device, row.shape, {1, 1}));
    if (indexer || !saturated) rows.push_back(row);
    if (sparse && whole.kernel.cached + 1 >= kSparseKeys) saturated = attention;
  }
  return rows;
}

}  // namespace servefit
