#!/bin/sh
# Usage: fuzz.sh BUILD SECONDS
# Runs each fuzzer for so long. They start from the tests' IR and PTX, and keep
# what they find in BUILD/fuzz.
set -eu
build=$1
tests=$(dirname "$0")/../test
mkdir -p "$build/fuzz/ir" "$build/fuzz/ptx"
for source in "$tests"/ir/*.ir; do
  grep -v '^ *//' "$source" >"$build/fuzz/ir/${source##*/}"
done
for source in "$tests"/sim/*.cu; do
  seed=$build/fuzz/ptx/${source##*/}.ptx
  [ -f "$seed" ] || "$build/bin/clang++" --config "$build/cuda.cfg" -O2 -w -I"$tests" \
    --cuda-device-only -S "$source" -o "$seed" 2>/dev/null || true
done
for kind in ir ptx; do
  # A refusal leaks, so the process is replaced now and then.
  "$build/bin/clad-$kind-fuzzer" "$build/fuzz/$kind" -max_total_time="$2" -max_len=16384 \
    -fork=1 -ignore_timeouts=0 -timeout=10 -close_fd_mask=2 -artifact_prefix="$build/fuzz/$kind-"
done
