# shellcheck shell=bash
# A clang build with ASan, UBSan and the fuzzer's counters, in build-sanitized/. The caller sets $root.
# It needs clang's sanitizer runtimes (Debian: libclang-rt-14-dev).

# shellcheck source=scripts/lib/build.sh
. "${root:?}/scripts/lib/build.sh"

sanitized=$root/build-sanitized

# build_sanitized TARGET...
build_sanitized() {
  ensure_build_tools "${test_needs[@]}" clang-14=clang++-14
  CXX=clang++-14 CXXFLAGS='-g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all' \
    configure "$sanitized" -DSERVEFIT_TESTS=ON -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_FLAGS_SANITIZED=-O1
  cmake --build "$sanitized" --parallel "$(job_count)" --target "$@"
}
