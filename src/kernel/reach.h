#pragma once

#include <cstdint>

namespace servefit {

/// Which earlier tokens a query attends to. With t tokens so far, its own included, a query sees:
///   full: t;  window and top_k: min(t, limit);  chunk: those since the last multiple of `limit`.
/// A compressed layer keeps one entry for `ratio` tokens: t / ratio then stands for t.
struct Reach {
  enum class Kind : std::uint8_t { full, window, chunk, top_k };
  Kind kind = Kind::full;
  std::int64_t limit = 0;
  int ratio = 1;
  friend bool operator==(const Reach&, const Reach&) = default;

  /// Entries that the query at position `length` (from 1) reads.
  double keys(double length) const;
  /// The sum of keys() over the `queries` positions after `cached`.
  double pairs(double cached, double queries) const;
  /// The most entries in the cache while a sequence grows to `length`. Top-k layers keep them all.
  double kept(double length) const;
};

}  // namespace servefit
