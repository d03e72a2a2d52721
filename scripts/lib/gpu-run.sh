#!/usr/bin/env bash
# Runs servefit's GPU tests and quick benchmarks, with no network or compiler: run [RESULTS_FOLDER]
# It needs the NVIDIA driver, cuBLAS, cuDNN 9 and NCCL; those of an installed PyTorch do.
# The steps' time limits add up to less than eight minutes.
set -uo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
results=${1:-$(mktemp -d "$here/results-XXXXXX")}
mkdir -p "$results" || exit 2
export SERVEFIT_PROGRAM=$here/bin/servefit SERVEFIT_REQUIRE_GPU=1
export LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
"$SERVEFIT_PROGRAM" --version &>/dev/null || LD_LIBRARY_PATH=$here/lib/fallback:$LD_LIBRARY_PATH

# NVIDIA's Python wheels keep their libraries in nvidia/*/lib.
while IFS= read -r packages; do
  for folder in "$packages"/nvidia/*/lib; do [[ ! -d $folder ]] || LD_LIBRARY_PATH+=:$folder; done
done < <(python3 -c 'import sys; print(*filter(None, sys.path), sep="\n")' 2>/dev/null)
[[ ! -d /usr/local/cuda/lib64 ]] || LD_LIBRARY_PATH+=:/usr/local/cuda/lib64

# step NAME SECONDS COMMAND...
status=0
step() {
  local name=$1 limit=$2 start=$SECONDS code
  shift 2
  timeout --kill-after 3 "$limit" "$@" </dev/null 2>&1 | tee "$results/$name.log"
  code=${PIPESTATUS[0]}
  ((code == 0)) || status=1
  echo "gpu-check: $name: exit status $code after $((SECONDS - start)) s" | tee -a "$results/summary.txt"
  return "$code"
}

step start 30 "$SERVEFIT_PROGRAM" graph scale --backend cuda --quick
(($? != 3)) || exit 3
step tests 150 "$here/bin/exec_test" --gtest_brief=1 '--gtest_filter=*/cuda'
step targets 40 "$here/bin/gpu_targets"
step collect 160 "$SERVEFIT_PROGRAM" collect --model Qwen/Qwen3-0.6B --gpus 1 --quick --check --budget 130 \
  --out "$results/tables"
step qualify 65 "$SERVEFIT_PROGRAM" qualify run --include 0 --seconds 22 --baseline 3 --warm-up 5 \
  --skip-calibration --out "$results"
runs=("$results"/gpu-benchmark-*)
step qualify-rates 30 "$here/bin/gpu_targets" "${runs[-1]}"

echo
cat "$results/summary.txt"
echo "Logs and tables are in $results. A skipped test is no failure: tests.log says why it did not run."
exit "$status"
