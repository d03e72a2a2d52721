version: 1
threshold: 5   # percent

build:
  run: |
    cmake -S . -B "$GATE_BUILD" -DCMAKE_BUILD_TYPE=Release
    cmake --build "$GATE_BUILD" --parallel "$(nproc)"
  artifact: "{build}/checksum_bench"

steps:
  - name: tests
    kind: tests
    run: [ctest, --test-dir, "{build}", --output-on-failure, --output-junit, "{result}"]
    junit: "{build}/junit.xml"

  - name: speed
    kind: benchmark
    needs: tests
    run: ["{artifact}"]
    values:
      latency: {pattern: 'one call: (\S+) us', unit: us}
