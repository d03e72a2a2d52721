# `servefit gate run` builds a baseline and a candidate commit, checks the candidate, and measures both.
# Every key: docs/gate-file.md.
version: 1

threshold: 5   # percent: a row fails once it is shown to be worse by more
pairs: 30      # at most this many pairs of runs for a row; most stop sooner
# target: main   # the branch to compare with; by default the remote's default branch
# device: gpu0   # names the lock that steps with `device: true` hold

# A list is a program with its arguments, where {source}, {build}, {prefix}, {artifact} and each parameter are
# filled in. Text is a bash script, which gets them as $GATE_SOURCE and so on. Both start in a fresh checkout.
build:
  run: |
    cmake -S . -B "$GATE_BUILD" -DCMAKE_BUILD_TYPE=Release
    cmake --build "$GATE_BUILD" --parallel "$(nproc)"
  artifact: "{build}/my_benchmark"   # exactly one file must match; it is kept, with its hash
  timeout: 30min

# install:   # before each step, under its locks, into an empty {prefix}
#   run: [cmake, --install, "{build}", --prefix, "{prefix}"]

steps:
  # - name: format
  #   run: git ls-files -z '*.cpp' '*.h' | xargs -0 -r clang-format --dry-run --Werror
  #   build: false     # it needs only the checkout
  #   advisory: true   # a failure only warns

  - name: tests
    kind: tests
    run: [ctest, --test-dir, "{build}", --output-on-failure, --output-junit, "{result}"]
    junit: "{build}/junit.xml"
    min_tests: 1

  # - name: accuracy
  #   kind: accuracy
  #   run: ["{artifact}", --save, "{result}"]
  #   output: logits.npy
  #   reference: tests/logits.npy
  #   atol: 0.01
  #   rtol: 0.01

  - name: speed
    kind: benchmark
    needs: tests
    # device: true
    matrix:
      batch: {smoke: [32], full: [32, 128, 256, 1024]}   # pull requests run smoke, and the others full
    run: ["{artifact}", --batch, "{batch}"]
    # As it stands, the command's wall time is compared. Or take figures from its output:
    # values:
    #   latency: {pattern: 'latency: (\S+) ms', unit: ms}
    # Or from a file that it writes to {result}, such as Google Benchmark's or `vllm bench serve`'s:
    # result: results.json
