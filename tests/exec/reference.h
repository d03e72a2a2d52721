// Each operation from its definition, in doubles and plain loops.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "exec/fixtures.h"

namespace servefit::exec::naive {

inline double silu(double x) { return x / (1 + std::exp(-x)); }

inline double dot(const double* a, const double* b, std::int64_t count) {
  return std::inner_product(a, a + count, b, 0.0);
}

inline Values softmax(Values x, std::int64_t width) {
  for (double* row = x.data(); row < x.data() + x.size(); row += width) {
    const double most = *std::max_element(row, row + width);
    double sum = 0;
    for (int i = 0; i < width; ++i) sum += row[i] = std::exp(row[i] - most);
    for (int i = 0; i < width; ++i) row[i] /= sum;
  }
  return x;
}

inline Values rms_norm(Values x, const Values& weight, double epsilon) {
  const std::int64_t width = std::ssize(weight);
  for (double* row = x.data(); row < x.data() + x.size(); row += width) {
    const double root = std::sqrt(dot(row, row, width) / width + epsilon);
    for (int i = 0; i < width; ++i) row[i] *= weight[i] / root;
  }
  return x;
}

inline Values rope(const Values& x, const std::vector<std::int64_t>& shape, double theta,
                   std::int64_t position) {
  Values y(x.size());
  const std::int64_t d = shape[3];
  for (std::int64_t at = 0; at < std::ssize(x); ++at) {
    const std::int64_t token = at / (shape[2] * d) % shape[1];
    const double angle = (position + token) * std::pow(theta, -2.0 * (at % (d / 2)) / d);
    y[at] = x[at] * std::cos(angle) + (at % d < d / 2 ? -x[at + d / 2] : x[at - d / 2]) * std::sin(angle);
  }
  return y;
}

inline Values gemm(const Values& x, const double* w, std::int64_t n, std::int64_t k) {
  Values y(x.size() / k * n);
  for (std::int64_t at = 0; at < std::ssize(y); ++at) y[at] = dot(&x[at / n * k], w + at % n * k, k);
  return y;
}

struct AttentionSizes {
  std::int64_t sequences, queries, length, heads, kv_heads, d;
};

inline Values attention(const Values& q, const Values& k, const Values& v, const AttentionSizes& s) {
  Values y(q.size());
  for (std::int64_t row = 0; row < std::ssize(q) / s.d; ++row) {
    const std::int64_t sequence = row / s.heads / s.queries;
    const std::int64_t head = row % s.heads / (s.heads / s.kv_heads);
    const auto entry = [&](std::int64_t token) {
      return ((sequence * s.length + token) * s.kv_heads + head) * s.d;
    };
    Values scores(s.length - s.queries + row / s.heads % s.queries + 1);
    for (int t = 0; t < std::ssize(scores); ++t)
      scores[t] = dot(&q[row * s.d], &k[entry(t)], s.d) / std::sqrt(s.d);
    scores = softmax(scores, std::ssize(scores));
    for (int t = 0; t < std::ssize(scores); ++t) {
      for (int i = 0; i < s.d; ++i) y[row * s.d + i] += scores[t] * v[entry(t) + i];
    }
  }
  return y;
}

struct MoeSizes {
  std::int64_t tokens, hidden, width, experts;
  int top_k;
};

inline Values moe(const Values& x, const Values& logits, const Values& up, const Values& down,
                  const MoeSizes& s) {
  Values y(x.size());
  for (int token = 0; token < s.tokens; ++token) {
    const double* scores = &logits[token * s.experts];
    std::vector<int> order(s.experts);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return scores[a] > scores[b]; });
    Values shares(s.top_k);
    for (int rank = 0; rank < s.top_k; ++rank) shares[rank] = scores[order[rank]];
    shares = softmax(shares, s.top_k);
    const Values row(x.begin() + token * s.hidden, x.begin() + (token + 1) * s.hidden);
    for (int rank = 0; rank < s.top_k; ++rank) {
      const std::int64_t first = order[rank] * s.width * s.hidden;
      Values inner = gemm(row, &up[2 * first], 2 * s.width, s.hidden);
      for (int i = 0; i < s.width; ++i) inner[i] = silu(inner[i]) * inner[s.width + i];
      inner.resize(s.width);
      const Values result = gemm(inner, &down[first], s.hidden, s.width);
      for (int i = 0; i < s.hidden; ++i) y[token * s.hidden + i] += shares[rank] * result[i];
    }
  }
  return y;
}

}  // namespace servefit::exec::naive
