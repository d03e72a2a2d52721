# For scale_bench. In an empty folder, with $n the size, the script `make` writes the inputs and `run` is measured.
shared: |
  export HF_HUB_OFFLINE=1 SERVEFIT_CACHE="$PWD/cache" TMPDIR="$PWD"
  v1=$source/tests/formats/v1
  small='--model Llama-3.1-8B --device h100_sxm'
  large='--model Llama-3.1-70B --device h100_sxm'
  # each STATEMENT: runs it in awk for i from 1 to $n
  each() { awk "BEGIN { srand(1); for (i = 1; i <= $n; ++i) { $1 } }"; }
  trace() {
    echo arrived_at,num_prefill_tokens,num_decode_tokens
    each 't -= log(1 - rand()) / 5.5; printf "%.3f,%d,%d\n", t, 30 + 4000 * rand() ^ 2, 10 + 600 * rand() ^ 2'
  }
  conversations() {
    each 'ids = 0; for (b = 1; b < 20; ++b) ids = ids "," int(i / 4) * 20 + b
      printf "{\"timestamp\": %d, \"input_length\": 10000, \"output_length\": 300, \"hash_ids\": [%s]}\n", i * 300, ids'
  }
  runs() {
    echo model,device,tp,isl,osl,concurrency,ttft_ms,tpot_ms
    each 'c = 2 ^ (i % 7); isl = 500 + i
      printf "Qwen3-%dB,%s_sxm,%d,%d,200,%d,%f,%f\n", i % 2 ? 8 : 32, i % 3 ? "h100" : "h200", 2 ^ (1 + i % 5 % 2),
        isl, c, (30 + isl / 20) * (1 + rand() / 9), (8 + c / 9) * (1 + rand() / 9)'
  }
  tables() {
    mkdir -p "$1/data/old_cpu/vllm/1" && cp "$v1/collection/old_cpu.yaml" "$1"
    { echo gemm_dtype,m,n,k,latency
      each 'm = 1 + 3 * int(i / 100); w = 512 * (1 + i % 10); k = 512 * (1 + int(i / 10) % 10)
        printf "bfloat16,%d,%d,%d,%f\n", m, w, k, 0.01 + (m + 50) * w * k / 1e8'
    } >"$1/data/old_cpu/vllm/1/gemm_perf.txt"
  }
  metrics() {
    echo '{"metrics": ['
    each 'printf "{\"name\": \"kernel/%d\", \"unit\": \"ms\", \"samples\": [", i
      for (s = 0; s < 10; ++s) printf "%s%f", s ? "," : "", 4 + rand() / 99; print "]},"'
    echo ']}'
  }
  commit() { git init -qb main && git add . && git -c user.name=t -c user.email=t@invalid commit -qm t; }
entries:
  - {name: plan, usual: 64, of: GPUs, run: plan --model DeepSeek-V3 --device h200_sxm --gpus $n --isl 4000 --osl 500 --tpot 50 --html a}
  - {name: plan, usual: 4000, of: prompt tokens, run: plan $large --gpus 32 --isl $n --osl 500 --tpot 50}
  - {name: plan --percentile, usual: 20, of: requests/s, run: plan $large --rate $n --isl 1000 --osl 200 --ttft 2s --tpot 50 --percentile 99}
  - {name: plan --trace, usual: 20000, of: requests, make: trace >a.csv, run: plan $large --trace a.csv --ttft 2s --tpot 60}
  - name: plan --config
    usual: 20
    of: scenarios
    make: |
      echo "matrix: {isl: [$(seq -s , 1001 $((1000 + n)))]}" >a.yaml
    run: plan $small --gpus 8 --osl 200 --tpot 30 --config a.yaml --html a
  - {name: estimate --launch, usual: 64, of: workers, run: estimate $large --tp 8 --workers $n --isl 1000 --osl 200 --concurrency $((32 * n)) --launch a}
  - {name: estimate --rows, usual: 1000, of: runs, make: runs >a.csv, run: estimate --rows a.csv --csv}
  - {name: simulate, usual: 100000, of: requests, run: simulate $small --workers 8 --isl 1024 --osl 256 --rate 120 --requests $n --requests-csv a --html b}
  - {name: simulate, usual: 100, of: workers, run: simulate $small --workers $n --isl 1024 --osl 256 --rate $((15 * n)) --requests 200000}
  - name: simulate --trace
    usual: 12000
    of: requests with prefix ids
    make: conversations >a.jsonl
    run: simulate $small --workers 4 --trace a.jsonl --routing prefix-aware --chrome-trace a
  - {name: trace, usual: 100000, of: requests, make: trace >a.csv, run: trace a.csv}
  - {name: split, usual: 1000, of: GPUs, run: split --gpus $n --prefill-rate 10 --prefill-gpus 4 --decode-rate 7 --decode-gpus 2}
  - {name: validate, usual: 1000, of: runs, make: runs >a.csv, run: validate a.csv --html a}
  - {name: calibrate, usual: 100, of: runs, make: runs >a.csv, run: calibrate a.csv --out a.yaml}
  - name: model
    usual: 80
    of: layers
    make: |
      echo '{"model_type": "llama", "hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64,
        "vocab_size": 128256, "max_position_embeddings": 8192, "num_hidden_layers": '$n', "quantization_config": {
        "quant_method": "fp8", "ignored_layers": ['"$(each 'printf "\"model.layers.%d.mlp.down_proj\",", i - 1')]}}" >a.json
    run: model a.json
  - {name: devices, usual: 20, of: files, make: 'for i in $(seq $n); do cp $v1/collection/old_cpu.yaml d$i.yaml; done', run: devices *.yaml}
  - {name: tables list, usual: 20000, of: rows, make: tables a, run: tables list a}
  - {name: tables query, usual: 20000, of: rows, make: tables a, run: tables query gemm --tables a --device a/old_cpu.yaml --m 9 --n 999 --k 999}
  - {name: tables check, usual: 20000, of: rows, make: tables a, run: tables check a}
  - {name: tables fit, usual: 20000, of: rows, make: tables a, run: tables fit a --out b}
  - name: graph run
    usual: 10000
    of: instructions
    make: |
      { echo '{"tensors": {"t0": {"shape": [64]}}, "outputs": ["t'$n'"], "instructions": ['
        each 'printf "{\"op\": \"add\", \"inputs\": [\"t0\", \"t%d\"], \"output\": \"t%d\"},\n", i - 1, i'; echo ']}'; } >a.json
    run: graph run a.json
  - name: qualify read
    usual: 100000
    of: lines of a kernel log
    make: |
      each 'printf "[%d.0] %s\n", i, i % 100 ? "eth0: link up" : "NVRM: Xid (PCI:0000:01:00): 13, pid=1, Graphics Exception"' >a
    run: qualify read a
  - name: qualify fleet
    usual: 500
    of: nodes
    make: for i in $(seq $n); do mkdir $i; sed s/node1/node$i/ $v1/qualify.json >$i/result.json; done
    run: qualify fleet . --html a --prometheus b --junit c
  - {name: gate read, usual: 1000, of: rows, make: metrics >a.json, run: gate read a.json}
  - {name: gate compare, usual: 1000, of: rows, make: metrics >a.json; cp a.json b.json, run: gate compare a.json b.json --html a}
  - {name: gate compare, usual: 20000, of: rows of tables, make: tables a; tables b, run: gate compare a b}
  - name: gate run
    usual: 100
    of: rows
    make: |
      metrics >a.json
      echo 'locks: {folder: .git}
      steps: [{name: a, kind: benchmark, result: b.json, run: [cp, a.json, "{result}"]}]' >gate.yaml; commit
    run: gate run --quiet --baseline HEAD
  - name: gate history
    usual: 5
    of: nightly runs
    make: |
      (n=100; metrics >a.json)
      echo 'locks: {folder: .git}
      steps: [{name: a, kind: benchmark, result: b.json, run: [cp, a.json, "{result}"]}]' >gate.yaml; commit
      for i in $(seq $n); do servefit gate run --kind nightly; done
    run: gate history --html a
