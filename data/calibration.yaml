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
    ttft_low: 0.661
    ttft_high: 1.665
    tpot_low: 0.8113
    tpot_high: 1.181
  disagg:
    ttft_low: 0.3792
    ttft_high: 4.397
    tpot_low: 0.7224
    tpot_high: 1.176
adjustments:
  - when: {}
    factors:
      step_host: 1.594
      sequence_host: 1.382
      layer_gap: 0.4545
      rank_sync: 0.8288
      eager_launch: 1.42
      request: 0.5963
      prompt_token: 1.531
      handoff: 0.8633
      opening: 1.623
      opening_client: 3.672
      opening_split: 0.5772
      cold_start: 0.21
      small_kernels: 0.957
      large_kernels: 0.9635
      small_dense: 0.9409
      large_dense: 1.092
      small_experts: 1.021
      large_experts: 0.5276
      expert_diversity: 0.9692
      elementwise: 1.272
      recurrent: 0.9858
      small_all_reduce: 0.9265
      large_all_reduce: 1.239
      small_exchange: 1.347
      large_exchange: 0.6888
      prefill_attention: 1.226
      decode_attention: 1.137
  - when:
      engine: sglang
    factors:
      step_host: 2.001
      sequence_host: 0.7501
      layer_gap: 1.068
      rank_sync: 0.9703
      eager_launch: 1.622
      request: 0.9773
      prompt_token: 1.114
      handoff: 0.9876
      opening: 2.754
      opening_client: 2.087
      small_kernels: 0.9784
      large_kernels: 1.017
      elementwise: 1.28
      small_all_reduce: 1.12
      small_exchange: 0.938
      large_exchange: 0.6634
  - when:
      engine: trtllm
    factors:
      step_host: 0.7678
      sequence_host: 1.7
      layer_gap: 0.6718
      rank_sync: 0.9116
      eager_launch: 1.106
      request: 1.358
      prompt_token: 0.9335
      handoff: 0.9322
      opening: 1.333
      opening_client: 1.337
      small_kernels: 0.9137
      large_kernels: 0.9597
      elementwise: 0.7697
      small_all_reduce: 0.8756
      small_exchange: 1.24
      large_exchange: 1.203
  - when:
      engine: vllm
    factors:
      step_host: 0.8256
      sequence_host: 0.9252
      layer_gap: 0.8756
      rank_sync: 1.027
      eager_launch: 0.9949
      request: 0.5635
      prompt_token: 1.121
      opening: 0.4422
      opening_client: 0.678
      small_kernels: 1.111
      large_kernels: 1.02
      elementwise: 1.129
      small_all_reduce: 1.001
      small_exchange: 1.016
      large_exchange: 1.016
  - when:
      generation: ampere
    factors:
      small_kernels: 1.019
      large_kernels: 0.9409
      small_all_reduce: 1.061
      decode_attention: 0.9917
  - when:
      generation: blackwell
    factors:
      small_kernels: 0.8764
      large_kernels: 1.03
      small_all_reduce: 0.9488
      decode_attention: 0.9979
  - when:
      generation: cdna3
    factors:
      small_kernels: 1.122
      large_kernels: 1.003
      small_all_reduce: 1.11
      decode_attention: 1.028
  - when:
      generation: hopper
    factors:
      small_kernels: 0.9872
      large_kernels: 1.021
      small_all_reduce: 0.8785
      decode_attention: 1.041
  - when:
      mlp: dense
    factors:
      layer_gap: 0.4885
      eager_launch: 1.06
      opening: 0.6893
      small_kernels: 0.9818
      large_kernels: 0.8843
  - when:
      mlp: experts
    factors:
      layer_gap: 1.286
      eager_launch: 1.006
      opening: 1.637
      small_kernels: 0.9903
      large_kernels: 1.112
  - when:
      attention: grouped
    factors:
      layer_gap: 0.8558
      eager_launch: 1.08
      opening: 0.6127
      opening_split: 0.3308
      prefill_attention: 1.637
      decode_attention: 1.154
  - when:
      attention: hybrid
    factors:
      layer_gap: 0.883
      eager_launch: 0.8248
      opening: 1.273
      prefill_attention: 1.007
      decode_attention: 0.8527
  - when:
      attention: latent
    factors:
      layer_gap: 0.5852
      eager_launch: 1.083
      opening: 1.909
      opening_split: 2.309
      prefill_attention: 0.6412
      decode_attention: 1.174
  - when:
      attention: sparse
    factors:
      layer_gap: 1.421
      eager_launch: 1.105
      opening: 0.7582
      prefill_attention: 1.161
      decode_attention: 0.9839
  - when:
      weights: bf16
    factors:
      small_dense: 0.9703
      large_dense: 0.9909
      small_experts: 1.039
      large_experts: 0.998
  - when:
      weights: fp8
    factors:
      small_dense: 1.01
      large_dense: 1.075
      small_experts: 0.9742
      large_experts: 1.03
  - when:
      weights: mxfp4
    factors:
      small_dense: 1.012
      large_dense: 1.006
      small_experts: 0.9222
      large_experts: 0.8577
  - when:
      weights: nvfp4
    factors:
      small_dense: 0.9937
      large_dense: 0.9531
      small_experts: 1.078
      large_experts: 0.854
  - when:
      mlp: dense
      weights: bf16
    factors:
      small_kernels: 1.039
      large_kernels: 0.9572
  - when:
      mlp: dense
      weights: fp8
    factors:
      small_kernels: 0.9113
      large_kernels: 0.9415
  - when:
      mlp: dense
      weights: nvfp4
    factors:
      small_kernels: 1.037
      large_kernels: 0.9813
  - when:
      mlp: experts
      weights: bf16
    factors:
      small_kernels: 1.042
      large_kernels: 0.9878
  - when:
      mlp: experts
      weights: fp8
    factors:
      small_kernels: 1.12
      large_kernels: 1.066
  - when:
      mlp: experts
      weights: mxfp4
    factors:
      small_kernels: 0.8636
      large_kernels: 1.094
  - when:
      mlp: experts
      weights: nvfp4
    factors:
      small_kernels: 0.9823
      large_kernels: 0.9653
  - when: {}
    per_year: true
    factors:
      step_host: 3.051
      sequence_host: 0.7285
      layer_gap: 0.6209
      small_kernels: 1.088
