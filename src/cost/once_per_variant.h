#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "tables/variant.h"

namespace servefit {

/// A value for each kernel variant, made on first use and then read with no lock. Making one may leave notes.
template <class T>
class OncePerVariant {
 public:
  template <class Make>
  const T& get(const KernelVariant& variant, Make make) const {
    std::atomic<const T*>& slot = slots_[variant.slot()];
    if (const T* value = slot.load(std::memory_order_acquire)) return *value;
    const std::scoped_lock lock(mutex_);
    if (slot.load(std::memory_order_relaxed) == nullptr) {
      slot.store(&values_.emplace_back(make(notes_)), std::memory_order_release);
    }
    return *slot.load(std::memory_order_relaxed);
  }

  /// Sorted, so they do not depend on the order of the calls.
  std::vector<std::string> notes() const {
    const std::scoped_lock lock(mutex_);
    return {notes_.begin(), notes_.end()};
  }

 private:
  mutable std::vector<std::atomic<const T*>> slots_{KernelVariant::kSlots};
  mutable std::mutex mutex_;
  mutable std::deque<T> values_;
  mutable std::set<std::string> notes_;
};

}  // namespace servefit
