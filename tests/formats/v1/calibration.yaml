format: servefit-calibration
version: 1
newest_release: 2026.5
range: {generations: [hopper], attention: [grouped], longest_prompt: 8192, widest_tp: 8, pipeline: false}
errors:
  agg: {ttft_low: 0.5, ttft_high: 2, tpot_low: 0.8, tpot_high: 1.25}
  disagg: {ttft_low: 0.25, ttft_high: 4, tpot_low: 0.5, tpot_high: 2}
adjustments:
  - {when: {}, factors: {step_host: 2}}
  - {when: {engine: sglang}, factors: {step_host: 3}}
  - {when: {}, per_year: true, factors: {step_host: 4}}
  - {when: {engine: trtllm}, around_age: 0.125, factors: {step_host: 9}}
