#include "sim/rank.h"

#include <utility>

namespace servefit {
namespace {

constexpr int kForeseenOutput = 4096;
constexpr int kForeseenShare = 10;  // one part in this many

}  // namespace

Rank::Rank(const PoolRules& rules, Recorder& recorder, Outbox& outbox)
    : rules_(&rules),
      recorder_(&recorder),
      outbox_(&outbox),
      lanes_(static_cast<std::size_t>(rules.worker->layout.pp), Lane{DecodeBatch(rules)}),
      cache_(rules.prefix_block > 0 ? std::make_unique<PrefixCache>() : nullptr) {}

void Rank::enqueue(Sequence* sequence, Nanos now) {
  recorder_->queued(*sequence, now);
  waiting_.push_back(sequence);
}

std::int64_t Rank::used() const {
  std::int64_t bytes = outside_batches_ - shared_;
  for (const Lane& lane : lanes_) bytes += lane.batch.bytes();
  return bytes;
}

std::int64_t Rank::growth(std::int64_t steps) const {
  std::int64_t bytes = 0;
  for (const Lane& lane : lanes_) bytes += lane.batch.growth(steps);
  return bytes;
}

std::int64_t Rank::schedule(Nanos now, Nanos previous, std::int64_t most) {
  if (!received_.empty()) join_received(now);
  if (running_ == 0 && waiting_.empty()) return most;
  bool preempted = false;
  for (; newest_ != nullptr && used() > rules_->capacity; preempted = true) preempt(now);

  const bool prefill_first = rules_->engine.prefill_first;
  for (Lane& lane : lanes_) {
    lane.budget =
        rules_->worker->step_tokens - (prefill_first ? 0 : lane.batch.size() * rules_->decode_width);
    lane.room = lane.budget;
    if (lane.begun != nullptr && lane.room > 0) take_chunk(lane, std::exchange(lane.begun, nullptr));
  }
  const bool planned_ahead = running_ > 0 && rules_->worker->role == Role::both;
  while (!preempted && !waiting_.empty()) {
    const Sequence& next = *waiting_.front();
    if (planned_ahead && next.queued_since > previous && next.preemptions == 0) {
      most = 1;
      break;
    }
    if (!admit(now)) break;
  }

  if (preempted) most = 1;
  for (Lane& lane : lanes_) {
    const bool prompts = lane.room < lane.budget;
    lane.decodes = lane.batch.size() > 0 && !(prompts && prefill_first);
    if (prompts) most = 1;
    if (most > 1 && lane.decodes) most = std::min(most, lane.batch.steps_until_due());
  }
  return most > 1 && promised_ - shared_ > rules_->capacity ? steps_that_fit(most) : most;
}

std::int64_t Rank::steps_that_fit(std::int64_t steps) const {
  const std::int64_t free = rules_->capacity - used();
  std::int64_t fit = 1;
  for (std::int64_t probe = steps; fit < steps; probe = (fit + steps + 1) / 2) {
    if (growth(probe - 1) <= free) {
      fit = probe;
    } else {
      steps = probe - 1;
    }
  }
  return fit;
}

// Only whole blocks are shared.
int Rank::prefix_blocks(const Request& request) const {
  return cache_ ? std::min(static_cast<int>(request.prefix.size()), request.input / rules_->prefix_block) : 0;
}

bool Rank::has_room(const Sequence& sequence, int shared_blocks) const {
  const int peak = rules_->peak_length(sequence.request);
  const std::int64_t room = rules_->capacity + shared_blocks * rules_->shared_block_bytes;
  if (rules_->engine.reserves_output) return promised_ - shared_ + rules_->bytes(peak) <= room;
  const std::int64_t held = used();
  if (!rules_->engine.prefill_first) {
    return held + rules_->bytes(std::min(peak, sequence.length() + (must_fetch(sequence) ? 1 : 0))) <= room;
  }
  const std::int64_t foreseen = (promised_ - shared_ - held) / kForeseenShare;
  return held + foreseen + rules_->bytes(std::min(peak, sequence.length() + kForeseenOutput)) <= room;
}

// The lane with the fewest sequences, of those that can take one more.
Rank::Lane* Rank::open_lane(bool fetches) {
  Lane* best = nullptr;
  for (Lane& lane : lanes_) {
    if (!fetches && (lane.room <= 0 || lane.begun != nullptr)) continue;
    if ((lane.sequences + 1) * rules_->decode_width > rules_->worker->step_tokens) continue;
    if (best == nullptr || lane.sequences < best->sequences) best = &lane;
  }
  return best;
}

bool Rank::admit(Nanos now) {
  Sequence* sequence = waiting_.front();
  const bool fetches = must_fetch(*sequence);
  Lane* lane = running_ < rules_->worker->batch ? open_lane(fetches) : nullptr;
  if (lane == nullptr) return false;
  const Request& request = sequence->request;
  const int blocks = prefix_blocks(request);
  PrefixCache::Match match;
  if (blocks > 0) {
    evict();
    match = cache_->match(request, blocks);
  }
  const int cached =
      std::min(std::max(request.cached, match.blocks * rules_->prefix_block), sequence->length() - 1);
  const int fresh = sequence->length() - cached;
  if (!fetches && rules_->engine.packs_whole && fresh > lane->room && fresh <= lane->budget) return false;
  if (!has_room(*sequence, match.held)) return false;

  waiting_.pop_front();
  if (sequence->started < 0 && !fetches) sequence->cached = cached;
  recorder_->admitted(*sequence, now);
  ++running_;
  ++lane->sequences;
  sequence->lane = static_cast<int>(lane - lanes_.data());
  outside_batches_ += rules_->bytes(sequence->length());
  promised_ += rules_->bytes(rules_->peak_length(request));
  if (blocks > 0) {
    cache_->hold(request, blocks);
    block_uses_ += blocks;
    shared_ = (block_uses_ - cache_->held_blocks()) * rules_->shared_block_bytes;
  }
  if (fetches) {
    outbox_->fetching.push_back(sequence);
  } else {
    link(sequence);
    sequence->computed = cached;
    take_chunk(*lane, sequence);
  }
  return true;
}

void Rank::take_chunk(Lane& lane, Sequence* sequence) {
  const int tokens = std::min(lane.room, sequence->length() - sequence->computed);
  const std::span<const Reach> reaches = rules_->worker->step->reaches();
  for (std::size_t i = 0; i < reaches.size(); ++i) {
    lane.load.prefill_pairs[i] += reaches[i].pairs(sequence->computed, tokens);
  }
  lane.load.prefill_tokens += tokens;
  lane.room -= tokens;
  sequence->computed += tokens;
  if (sequence->computed < sequence->length()) {
    lane.begun = sequence;
  } else {
    lane.load.prefill_sequences += 1;
    lane.prompts.push_back(sequence);
  }
}

void Rank::preempt(Nanos now) {
  if (cache_) evict();
  Sequence* sequence = newest_;
  Lane& lane = lanes_[static_cast<std::size_t>(sequence->lane)];
  if (lane.begun == sequence) {
    lane.begun = nullptr;
    outside_batches_ -= rules_->bytes(sequence->length());
  } else {
    lane.batch.remove(sequence);
    if (std::exchange(sequence->computed, sequence->length() - 1) == sequence->length() - 1) {
      lane.joined.erase(std::ranges::find(lane.joined, sequence->last_token));  // it had not decoded yet
    } else {
      sequence->last_token = lane.last_tokens;
    }
  }
  leave(sequence);
  free_cache(sequence->request, sequence->computed);
  recorder_->preempted(*sequence, now);
  waiting_.push_front(sequence);
}

bool Rank::add_load(std::size_t lane, std::int64_t steps, StepLoad& load) const {
  const Lane& own = lanes_[lane];
  if (!own.decodes && own.load.prefill_tokens == 0) return false;
  RankLoad rank = own.load;
  if (own.decodes) own.batch.describe(steps, rank);
  rules_->worker->step->add(load, rank);
  return true;
}

void Rank::describe(std::int64_t steps, StepRecord& record) const {
  for (const Lane& lane : lanes_) {
    record.prompt_tokens += static_cast<std::int64_t>(lane.load.prefill_tokens);
    record.decoding += lane.decodes ? lane.batch.size() : 0;
  }
  record.running += running_;
  record.waiting += std::ssize(waiting_);
  const auto capacity = static_cast<double>(rules_->capacity);
  const std::int64_t held = used();
  record.kv_use += static_cast<double>(held) / capacity / rules_->worker->layout.dp;
  const std::int64_t peak = held + (steps > 1 ? growth(steps - 1) : 0);
  record.peak_kv_use = std::max(record.peak_kv_use, static_cast<double>(peak) / capacity);
}

void Rank::complete(const RunTimes& run) {
  for (Lane& lane : lanes_) {
    if (std::exchange(lane.decodes, false)) complete_decodes(lane, run);
    if (lane.load.prefill_tokens == 0) continue;
    for (Sequence* sequence : lane.prompts) emit_token(sequence, run.end);
    lane.prompts.clear();
    lane.load = {};
  }
}

void Rank::complete_decodes(Lane& lane, const RunTimes& run) {
  if (LogHistogram* gaps = recorder_->gaps()) {
    gaps->add(run.first_end - lane.last_tokens, lane.batch.size() - std::ssize(lane.joined));
    for (const Nanos token : lane.joined) gaps->add(run.first_end - token, 1);
    gaps->add_series(run.second, run.last, run.steps - 1, lane.batch.size());
  }
  lane.joined.clear();
  lane.last_tokens = run.end;
  if (cache_) evict(lane.batch.growth(run.steps - 1));
  const std::size_t before = outbox_->ended.size();
  lane.batch.advance(run.steps, outbox_->ended);
  for (std::size_t i = before; i < outbox_->ended.size(); ++i) {
    Sequence* sequence = outbox_->ended[i];
    sequence->last_token = run.end;
    leave(sequence);
    free_cache(sequence->request, sequence->request.input);
  }
}

void Rank::join_received(Nanos now) {
  for (Sequence* sequence : received_) {
    link(sequence);
    emit_token(sequence, now);
  }
  received_.clear();
}

// Its prompt is in the cache. A prefill worker's token reaches the client only through the decode worker.
void Rank::emit_token(Sequence* sequence, Nanos now) {
  if (sequence->generated == 0) {
    sequence->first_token = now;
    outbox_->first_tokens.push_back(sequence);
  } else if (LogHistogram* gaps = recorder_->gaps()) {
    gaps->add(now - sequence->last_token, 1);
  }
  sequence->last_token = now;
  if (rules_->worker->role == Role::prefill) {
    leave(sequence);
    outbox_->prefilled.push_back(sequence);
    return;
  }
  if (cache_) evict();
  outside_batches_ -= rules_->bytes(sequence->length());
  if (++sequence->generated == sequence->request.output) {
    leave(sequence);
    free_cache(sequence->request, sequence->request.input);
    outbox_->ended.push_back(sequence);
    return;
  }
  Lane& lane = lanes_[static_cast<std::size_t>(sequence->lane)];
  sequence->computed = sequence->length() - 1;
  lane.batch.add(sequence);
  lane.joined.push_back(now);
}

void Rank::release(const Request& request) {
  if (cache_) evict();
  outside_batches_ -= rules_->bytes(request.input);
  free_cache(request, request.input);
}

void Rank::link(Sequence* sequence) {
  sequence->older = std::exchange(newest_, sequence);
  sequence->newer = nullptr;
  if (sequence->older != nullptr) sequence->older->newer = sequence;
}

void Rank::leave(Sequence* sequence) {
  (sequence->newer != nullptr ? sequence->newer->older : newest_) = sequence->older;
  if (sequence->older != nullptr) sequence->older->newer = sequence->newer;
  --running_;
  --lanes_[static_cast<std::size_t>(sequence->lane)].sequences;
}

void Rank::free_cache(const Request& request, int computed) {
  promised_ -= rules_->bytes(rules_->peak_length(request));
  const int blocks = prefix_blocks(request);
  if (blocks == 0) return;
  cache_->release(request, blocks, computed / rules_->prefix_block);
  block_uses_ -= blocks;
  shared_ = (block_uses_ - cache_->held_blocks()) * rules_->shared_block_bytes;
}

// Idle blocks give way to what sequences hold. That only grows between releases, so it is enough to evict
// before each release and each look-up.
void Rank::evict(std::int64_t more_bytes) {
  const std::int64_t free = rules_->capacity - used() - more_bytes;
  cache_->evict_down_to(free / std::max<std::int64_t>(1, rules_->idle_block_bytes));
}

}  // namespace servefit
