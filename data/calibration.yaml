format: servefit-calibration
version: 1
newest_release: 2026.3
range: {generations: [ampere, hopper, blackwell], attention: [grouped, latent, sparse, hybrid], longest_prompt: 16384, widest_tp: 8, pipeline: false}
errors:
  agg: {ttft_low: 0.6, ttft_high: 1.6, tpot_low: 0.8, tpot_high: 1.25}
  disagg: {ttft_low: 0.4, ttft_high: 2.5, tpot_low: 0.8, tpot_high: 1.25}
adjustments: []
