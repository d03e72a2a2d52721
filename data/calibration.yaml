# Written by `servefit calibrate`; docs/calibrate.md describes the terms.
format: servefit-calibration
version: 1
newest_release: 2026.3
range:
  generations:
    - ampere
    - blackwell
    - hopper
  attention:
    - grouped
    - hybrid
    - latent
    - sparse
  longest_prompt: 16384
  widest_tp: 8
  pipeline: false
errors:
  agg:
    ttft_low: 0.6653
    ttft_high: 1.662
    tpot_low: 0.823
    tpot_high: 1.179
  disagg:
    ttft_low: 0.4605
    ttft_high: 4.401
    tpot_low: 0.7235
    tpot_high: 1.189
adjustments:
  - when: {}
    factors:
      step_host: 1.196
      sequence_host: 0.8812
      layer_gap: 0.5327
      rank_sync: 0.6184
      eager_launch: 1.431
      request: 0.4578
      prompt_token: 1.586
      handoff: 0.78
      opening: 1.621
      opening_client: 2.971
      cold_start: 0.2211
      small_kernels: 0.9628
      large_kernels: 0.9638
      small_dense: 0.9245
      large_dense: 1.133
      small_experts: 0.9567
      large_experts: 0.5256
      expert_diversity: 0.9777
      elementwise: 1.267
      recurrent: 1.272
      small_all_reduce: 0.9782
      large_all_reduce: 1.22
      small_exchange: 1.329
      large_exchange: 0.6441
      prefill_attention: 1.241
      decode_attention: 1.174
  - when:
      engine: sglang
    factors:
      step_host: 1.883
      sequence_host: 0.7162
      layer_gap: 1.02
      rank_sync: 0.9826
      eager_launch: 1.655
      request: 0.9669
      prompt_token: 1.079
      handoff: 0.9817
      opening: 3.141
      small_kernels: 0.9844
      large_kernels: 1.023
      elementwise: 1.332
      small_all_reduce: 1.122
      small_exchange: 0.9187
      large_exchange: 0.5917
  - when:
      engine: trtllm
    factors:
      step_host: 0.7514
      sequence_host: 1.377
      layer_gap: 0.8557
      rank_sync: 0.8043
      eager_launch: 1.09
      request: 1.274
      prompt_token: 0.9271
      handoff: 0.8858
      opening: 1.385
      small_kernels: 0.9028
      large_kernels: 0.9642
      elementwise: 0.7589
      small_all_reduce: 0.9317
      small_exchange: 1.279
      large_exchange: 1.399
  - when:
      engine: vllm
    factors:
      step_host: 0.7743
      sequence_host: 0.9508
      layer_gap: 0.9332
      rank_sync: 0.9901
      eager_launch: 1.003
      request: 0.523
      prompt_token: 1.18
      opening: 0.3726
      small_kernels: 1.118
      large_kernels: 1.009
      elementwise: 1.099
      small_all_reduce: 0.951
      small_exchange: 0.9986
      large_exchange: 0.9432
  - when:
      generation: ampere
    factors:
      small_kernels: 1.018
      large_kernels: 0.9698
      small_all_reduce: 1.051
      decode_attention: 0.9863
  - when:
      generation: blackwell
    factors:
      small_kernels: 0.8763
      large_kernels: 1.019
      small_all_reduce: 0.9625
      decode_attention: 1.016
  - when:
      generation: cdna3
    factors:
      small_kernels: 1.127
      large_kernels: 1.004
      small_all_reduce: 1.112
      decode_attention: 1.028
  - when:
      generation: hopper
    factors:
      small_kernels: 0.9856
      small_all_reduce: 0.884
      decode_attention: 1.042
  - when:
      mlp: dense
    factors:
      layer_gap: 0.7966
      eager_launch: 1.05
      opening: 0.6689
      small_kernels: 0.9587
      large_kernels: 0.8872
  - when:
      mlp: experts
    factors:
      layer_gap: 1.022
      eager_launch: 1.017
      opening: 1.687
      small_kernels: 1.018
      large_kernels: 1.109
  - when:
      attention: grouped
    factors:
      layer_gap: 0.9774
      eager_launch: 1.108
      opening: 0.6946
      opening_split: 0.2691
      prefill_attention: 1.609
      decode_attention: 1.211
  - when:
      attention: hybrid
    factors:
      layer_gap: 0.9231
      eager_launch: 0.8151
      opening: 1.222
      prefill_attention: 0.9753
      decode_attention: 0.8596
  - when:
      attention: latent
    factors:
      layer_gap: 0.7431
      eager_launch: 1.076
      opening: 1.808
      opening_split: 3.717
      prefill_attention: 0.6893
      decode_attention: 1.144
  - when:
      attention: sparse
    factors:
      layer_gap: 1.214
      eager_launch: 1.099
      opening: 0.7353
      prefill_attention: 1.147
      decode_attention: 0.9862
  - when:
      weights: bf16
    factors:
      small_dense: 0.9775
      large_dense: 1.001
      small_experts: 1.055
      large_experts: 1.01
  - when:
      weights: fp8
    factors:
      small_dense: 0.9801
      large_dense: 1.078
      small_experts: 0.9857
      large_experts: 1.037
  - when:
      weights: mxfp4
    factors:
      small_dense: 1.005
      large_dense: 1.005
      small_experts: 0.9062
      large_experts: 0.8693
  - when:
      weights: nvfp4
    factors:
      small_dense: 1.019
      large_dense: 0.9517
      small_experts: 1.048
      large_experts: 0.8256
  - when:
      mlp: dense
      weights: bf16
    factors:
      small_kernels: 1.038
      large_kernels: 0.9715
  - when:
      mlp: dense
      weights: fp8
    factors:
      small_kernels: 0.9114
      large_kernels: 0.9335
  - when:
      mlp: dense
      weights: nvfp4
    factors:
      small_kernels: 1.013
      large_kernels: 0.9783
  - when:
      mlp: experts
      weights: bf16
    factors:
      small_kernels: 1.038
      large_kernels: 0.9728
  - when:
      mlp: experts
      weights: fp8
    factors:
      small_kernels: 1.121
      large_kernels: 1.077
  - when:
      mlp: experts
      weights: mxfp4
    factors:
      small_kernels: 0.8891
      large_kernels: 1.125
  - when:
      mlp: experts
      weights: nvfp4
    factors:
      small_kernels: 0.9845
      large_kernels: 0.9404
  - when: {}
    per_year: true
    factors:
      step_host: 3.27
      sequence_host: 0.8082
      layer_gap: 0.8849
      small_kernels: 1.059
