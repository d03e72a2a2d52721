#pragma once

#include <fmt/core.h>

#include "support/support.h"

namespace servefit::test {

/// The JSON of a command that must end with this status.
inline Node json_of(const std::string& arguments, int status = 0) {
  const Ran ran = servefit(arguments + " --json");
  EXPECT_EQ(ran.status, status) << arguments << "\n" << ran.err;
  return ran.json();
}

inline Node best_of(const std::string& flags) { return json_of("plan " + flags).at("best"); }
inline double figure(const Node& map, std::string_view key) { return map.at(key).number(); }
inline const std::vector<Node>& pools_of(const Node& deployment) { return deployment.at("workers").items(); }

inline double gpus_of(const Node& pool) {
  return figure(pool, "count") * figure(pool, "tp") * figure(pool, "pp") * figure(pool, "dp") *
         figure(pool, "cp");
}

inline void expect_close(double value, double expected) { EXPECT_NEAR(value, expected, 1e-6 * expected); }

/// The identities that every printed deployment obeys.
inline void expect_adds_up(const Node& deployment) {
  double gpus = 0;
  for (const Node& pool : pools_of(deployment)) {
    gpus += gpus_of(pool);
    EXPECT_LE(figure(pool, "batch") * figure(pool, "kv_bytes_per_sequence"),
              figure(pool, "kv_capacity_bytes") + 1);
    EXPECT_GE(figure(pool, "max_model_len"), figure(deployment, "isl") + figure(deployment, "osl"));
  }
  const double rate = figure(deployment, "requests_per_s");
  EXPECT_EQ(figure(deployment, "gpus"), gpus);
  expect_close(figure(deployment, "concurrency"), rate * figure(deployment, "e2e_ms") / 1e3);
  expect_close(figure(deployment, "tokens_per_s_per_gpu"), rate * figure(deployment, "osl") / gpus);
  expect_close(figure(deployment, "tokens_per_s_per_user"), 1e3 / figure(deployment, "tpot_ms"));
  expect_close(figure(deployment, "usd_per_million_tokens"),
               figure(deployment, "usd_per_hour") / 3600 / rate / figure(deployment, "osl") * 1e6);
}

inline void expect_reproduces(const Node& deployment) {
  const Scratch scratch;
  const Node again =
      json_of("estimate --deployment " + scratch.write("deployment.json", to_json_text(deployment)));
  for (const char* key : {"gpus", "concurrency", "ttft_ms", "tpot_ms", "requests_per_s"})
    expect_close(figure(again, key), figure(deployment, key));
}

}  // namespace servefit::test
