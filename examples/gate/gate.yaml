# A plugin that is built into a wheel, tested, checked for accuracy, and benchmarked. See README.md.
version: 1
threshold: 5
timeout: 3h
device: gpu0   # the plugin runs on the CPU, so that anyone can try it; a GPU plugin needs nothing more
env:
  PYTHONPATH: "{prefix}"

build:
  run: [python3, -m, pip, wheel, --quiet, --no-deps, --wheel-dir, "{build}", .]
  artifact: "{build}/fastnorm-*.whl"
  timeout: 10min

install:
  run: [python3, -m, pip, install, --quiet, --no-index, --target, "{prefix}", "{artifact}"]
  timeout: 2min

steps:
  - name: whitespace
    run: git diff --check "$(git hash-object -t tree /dev/null)" HEAD
    build: false
    advisory: true
    timeout: 1min

  - name: tests
    kind: tests
    device: true
    run: [python3, -m, unittest, discover, -s, tests]
    counts: {passed: 'Ran (\d+) tests?'}
    forbid: 'skipped='
    min_tests: 3
    timeout: 5min

  - name: accuracy
    kind: accuracy
    device: true
    matrix:
      model: {smoke: [small], full: [small, medium, large]}
    run: [python3, drive.py, accuracy, "{model}", "{result}", "{build}/reference.json"]
    inputs: drive.py
    output: "{build}/output.json"
    reference: "{build}/reference.json"
    atol: 0.0001
    rtol: 0.0001
    timeout: 5min

  - name: speed
    kind: benchmark
    device: true
    needs: [tests, accuracy]
    matrix:
      model: {smoke: [small], full: [small, medium, large]}
      batch: [32, 128, 256, 1024]
    parameters: {warmup: 20, iterations: 50}
    # {config} is this file's folder, so one driver times both sides.
    run: [python3, "{config}/drive.py", speed, "{model}", "{batch}", "{warmup}", "{iterations}"]
    values:
      latency: {pattern: 'median latency: (\S+) us', unit: us}
    rows:
      - {match: "model=small batch=32", threshold: 10}   # so short that the call itself shows
    timeout: 2min
    budget: 30min
