#include "qualify/judge.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "qualify/limits.h"

namespace servefit::qualify {
namespace {

bool reaches(const std::optional<ThrottleShare>& found, double limit) {
  return found && found->share >= limit &&
         (!found->samples || *found->samples >= limits::kLeastThrottledSamples);
}

std::string share_of_phase(const ThrottleShare& found, const Phase& phase) {
  return fmt::format("{} of the {} phase{}", format_percent(std::min(found.share, 1.0)), phase.name,
                     found.samples ? "'s samples" : "");
}

void judge_load(const GpuRecord& gpu, Causes& causes) {
  if (!gpu.lost.empty()) causes.add(Reason::gpu_lost, "the driver lost it: " + gpu.lost);
  if (!gpu.hung.empty()) causes.add(Reason::hung, gpu.hung);
  if (!gpu.load_error.empty()) causes.add(Reason::load_failed, gpu.load_error);
  double wrong = gpu.memory_test.mismatches;
  std::vector<std::string> places;
  for (const Phase& phase : gpu.phases) {
    const double earlier = wrong;
    for (const Load& load : phase.loads) {
      wrong += load.mismatches;
      if (phase.finished && load.count == 0)
        causes.add(Reason::zero_throughput,
                   fmt::format("it completed no {} product in the {} phase", load.type, phase.name));
    }
    if (wrong > earlier) places.push_back(phase.name);
  }
  if (gpu.memory_test.mismatches > 0) places.emplace_back(kMemoryPhase);
  if (wrong > 0)
    causes.add(Reason::wrong_results,
               fmt::format("it returned {} ({})", counted(wrong, "wrong value"), joined(places)));
}

void judge_memory_health(const GpuRecord& gpu, Causes& causes) {
  if (const Reading rise = increase(gpu.before.ecc_uncorrected, gpu.after.ecc_uncorrected); rise > 0)
    causes.add(Reason::ecc_uncorrected_errors, "it had " + counted(*rise, "uncorrected ECC error"));
  if (const Reading rise = increase(gpu.before.ecc_corrected, gpu.after.ecc_corrected); rise > 0)
    causes.add(Reason::ecc_corrected_errors, "it had " + counted(*rise, "corrected ECC error"));
  if (gpu.before.remap_failure == true || gpu.after.remap_failure == true)
    causes.add(Reason::row_remap_failure, "a row of its memory could not be remapped; it needs service");
  if (gpu.before.remap_pending == true || gpu.after.remap_pending == true)
    causes.add(Reason::row_remap_pending, "a row of its memory awaits remapping; reset the GPU");
  for (const bool fatal : {true, false}) {
    std::vector<std::string> events;
    for (const int code : gpu.xids) {
      if (xid_fails(code) == fatal) events.push_back(describe_xid(code));
    }
    if (!events.empty())
      causes.add(fatal ? Reason::fatal_xid : Reason::xid_warning, "it reported " + joined(events));
  }
}

void judge_throttling(const GpuRecord& gpu, Causes& causes) {
  const Phase* hottest = nullptr;
  for (const Phase& phase : gpu.phases) {
    if (!is_load_phase(phase)) continue;
    if (phase.throttle_us[kPowerBrake] > 0 || phase.throttled_samples[kPowerBrake] > 0) {
      causes.add(
          Reason::hw_power_brake,
          fmt::format(
              "the hardware power brake slowed it in the {} phase; look at the server's power supplies",
              phase.name));
    }
    const auto thermal = thermal_share(phase);
    if (reaches(thermal, limits::kThermalShare) &&
        (hottest == nullptr || thermal->share > thermal_share(*hottest)->share))
      hottest = &phase;
  }
  if (hottest != nullptr)
    causes.add(Reason::thermal_limited,
               "heat slowed it for " + share_of_phase(*thermal_share(*hottest), *hottest));

  const Phase* mixed = gpu.phase(kMixedPhase);
  // The means of a phase that was cut short may be those of an idle GPU.
  if (mixed == nullptr || !mixed->finished) return;
  const auto cap = throttle_share(*mixed, kPowerCap);
  const bool capped = reaches(cap, limits::kPowerCapShare);
  const Reading rated = gpu.inventory.rated_power_w();
  if (capped && rated && mixed->power_w.mean && *mixed->power_w.mean < limits::kCappedPower * *rated) {
    causes.add(Reason::power_capped,
               fmt::format("a power cap held it for {}, at {:.0f} W of its rated {:.0f} W",
                           share_of_phase(*cap, *mixed), *mixed->power_w.mean, *rated));
  }
  if (const auto boost = throttle_share(*mixed, kSyncBoost); reaches(boost, limits::kSyncBoostShare))
    causes.add(Reason::sync_boost_limited,
               "sync boost held its clock down for " + share_of_phase(*boost, *mixed));
  const Reading clock = mixed->graphics_mhz.mean;
  for (const Change& change : gpu.changes) {
    if (change.what != "graphics_clock" || change.outcome != "applied" || !change.mhz) continue;
    if (!capped && clock && *clock < limits::kLockedClock * *change.mhz) {
      causes.add(
          Reason::low_sm_clock_vs_target,
          fmt::format("its clock averaged {:.0f} MHz although locked at {:.0f} MHz", *clock, *change.mhz));
    }
  }
}

void judge_against_peers(const RunRecord& run, const GpuRecord& gpu, Causes& causes) {
  std::vector<Rate> all;
  for (const GpuRecord& peer : run.gpus) {
    if (peer.inventory.name != gpu.inventory.name || !is_comparable(peer)) continue;
    for (Rate& rate : precision_rates(peer)) all.push_back(std::move(rate));
  }
  for (const Rate& own : precision_rates(gpu)) {
    std::vector<double> rates;
    for (const Rate& rate : all) {
      if (rate.name == own.name && rate.size == own.size) rates.push_back(rate.value);
    }
    compare_with_peers(own.name, own.value, std::move(rates), own.unit, causes);
  }
}

void judge_against_references(const GpuRecord& gpu, Causes& causes) {
  for (const Rate& rate : type_rates(gpu)) {
    for (const Reference& reference : gpu.references) {
      if (reference.type != rate.name || !rate.full_size || reference.rate <= 0) continue;
      const double share = rate.value / reference.rate;
      const bool far = share < (reference.measured ? limits::kFarBelowHealthy : limits::kFarBelowDataSheet);
      if (!far && !(reference.measured && share < limits::kBelowHealthy)) continue;
      causes.add(
          far ? Reason::far_below_healthy : Reason::below_healthy,
          fmt::format("its {} rate of {} {} is {} of {} {}", rate.name, format_figure(rate.value), rate.unit,
                      format_percent(share), reference.measured ? "a healthy card's" : "the data sheet's",
                      format_figure(reference.rate)));
    }
  }
}

bool is_partly_normalised(const RunRecord& run, const GpuRecord& gpu) {
  if (!gpu.processes.empty()) return true;
  if (run.backend != "cpu" && (gpu.inventory.uuid.empty() || gpu.inventory.name.empty())) return true;
  return std::any_of(gpu.changes.begin(), gpu.changes.end(), [](const Change& change) {
    return change.outcome != "applied" && !(change.what == "memory_clock" && change.outcome == "unsupported");
  });
}

GpuVerdict judge_gpu(const RunRecord& run, const GpuRecord& gpu, Reading interconnect) {
  GpuVerdict verdict{.server_power_ratio = server_power_ratio(run, gpu)};
  verdict.scores = score(gpu, interconnect, verdict.server_power_ratio);
  Causes& causes = verdict.causes;
  judge_load(gpu, causes);
  judge_memory_health(gpu, causes);
  judge_throttling(gpu, causes);
  if (is_comparable(gpu)) {
    judge_against_peers(run, gpu, causes);
    judge_against_references(gpu, causes);
  }
  if (const Reading stability = verdict.scores.stability; stability && *stability < limits::kStability) {
    causes.add(Reason::variance_too_high,
               fmt::format("its clock and power varied, for a stability of {:.1f} out of 100", *stability));
  }
  if (is_partly_normalised(run, gpu)) causes.add(Reason::normalization_partial, "");

  if (causes.any_fails()) {
    verdict.status = Status::failed;
  } else if (!gpu.unsupported.empty()) {
    verdict.status = Status::unsupported;
  } else if (!gpu.finished || !verdict.scores.compute) {
    verdict.status = Status::partial;
  }
  return verdict;
}

std::optional<NcclVerdict> judge_nccl(const NcclRecord& nccl) {
  if (!nccl.absent.empty()) return NcclVerdict{Status::unsupported, nccl.absent};
  if (!nccl.error.empty()) return NcclVerdict{Status::failed, nccl.error};
  double wrong = 0;
  double sum = 0;
  double best = 0;
  for (const NcclSize& size : nccl.sizes) {
    if (size.seconds <= 0) return NcclVerdict{Status::failed, "an all-reduce took no time"};
    wrong += size.wrong_values;
    sum += size.bytes / size.seconds / 1e9;
    best = std::max(best, size.bytes / size.seconds / 1e9);
  }
  if (wrong > 0) return NcclVerdict{Status::failed, "it returned " + counted(wrong, "wrong value")};
  if (!nccl.finished) return {};
  if (nccl.sizes.empty() || nccl.ranks < 2) return NcclVerdict{Status::failed, "it gave no result"};
  const double mean = sum / static_cast<double>(nccl.sizes.size());
  const double bus = 2.0 * (nccl.ranks - 1) / nccl.ranks;
  return NcclVerdict{Status::ok, "", mean, best, mean * bus, best * bus};
}

std::string judge_host(const HostLoad& load) {
  if (!load.mean_pct) return "";
  if (load.mean_pct > limits::kHostMean || load.max_pct > limits::kHostMax) return "high";
  return load.deviation_pct > limits::kHostDeviation ? "unstable" : "ok";
}

Status run_status(const RunRecord& run, const Verdict& verdict) {
  const bool whole = run.complete && run.interrupted.empty();
  bool tested = false;
  bool partial = !whole || verdict.normalization == "partial";
  for (const GpuVerdict& gpu : verdict.gpus) {
    if (gpu.status == Status::failed) return Status::failed;
    tested = tested || gpu.scores.compute;
    partial = partial || gpu.status != Status::ok;
  }
  if ((whole && !tested) || (verdict.nccl && verdict.nccl->status == Status::failed)) return Status::failed;
  for (const GpuRecord& gpu : run.gpus) {
    for (const Change& change : gpu.changes) partial = partial || !change.restore_error.empty();
  }
  return partial ? Status::partial : Status::ok;
}

}  // namespace

Verdict judge(const RunRecord& run) {
  Verdict verdict{.normalization = run.lock_clocks ? "full" : "not_requested",
                  .cpu_load = judge_host(run.cpu_load),
                  .nccl = judge_nccl(run.nccl)};
  for (const GpuRecord& gpu : run.gpus) {
    verdict.gpus.push_back(judge_gpu(run, gpu, verdict.nccl ? verdict.nccl->max_busbw_gbps : Reading()));
    if (verdict.gpus.back().causes.has(Reason::normalization_partial)) verdict.normalization = "partial";
  }
  verdict.status = run_status(run, verdict);
  verdict.findings = findings_of(run, verdict);
  return verdict;
}

}  // namespace servefit::qualify
