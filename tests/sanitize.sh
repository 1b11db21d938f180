#!/usr/bin/env bash
# Runs the tests under AddressSanitizer and UBSan, then the threaded ones under ThreadSanitizer.
# Needs Linux, GCC and an environment with mdlimage[test]; the installed package is left as it is.
set -euo pipefail
cd "$(dirname "$0")/.."
level=$(python -c "from mdlimage._native import LEVEL; print(LEVEL)")

run() {
  local sanitizers=$1 runtime=$2 target=build/sanitize-$2
  shift 2
  python -m pip install -q --no-deps --upgrade --target "$target" . \
    -Ccmake.define.MDLIMAGE_SANITIZE="$sanitizers" -Ccmake.define.MDLIMAGE_LEVELS="$level" -Cinstall.strip=false
  # Python itself is not instrumented, so the runtime is preloaded, and libstdc++ for its exceptions.
  # Without address randomisation, the runtimes find room for their shadow memory on any kernel.
  PYTHONPATH=$PWD/$target setarch -R env \
    LD_PRELOAD="$(g++ -print-file-name="lib$runtime.so") $(g++ -print-file-name=libstdc++.so)" \
    "$(python -c "import sys; print(sys.executable)")" -m pytest -q --capture=sys "$@"
}

export OPENBLAS_NUM_THREADS=1
ASAN_OPTIONS=detect_leaks=0 run address,undefined asan -m "not memory_cap"
TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1" run thread tsan \
  tests/segmentation/{trees/test_partition,test_segment,test_volumes}.py tests/shapes/results/test_contour.py -k "not fork"
