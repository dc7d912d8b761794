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
# Each kernel is a seed of its own.
for source in "$tests"/sim/*.cu "$tests"/cooperation/*.cu; do
  "$build/bin/clang++" --config "$build/cuda.cfg" -O2 -w -I"$tests" -DGRADCHECK_PRIMAL_ONLY \
    --cuda-device-only -S "$source" -o - 2>/dev/null |
    awk -v stem="$build/fuzz/ptx/${source##*/}" '/\.entry/ { close(seed); seed = stem (++count) }
      seed { print > seed } /^}/ { close(seed); seed = "" }'
done
for kind in ir ptx; do
  # A refusal leaks, so the process is replaced now and then.
  "$build/bin/clad-$kind-fuzzer" "$build/fuzz/$kind" -max_total_time="$2" -max_len=16384 \
    -fork=1 -ignore_timeouts=0 -timeout=10 -close_fd_mask=2 -artifact_prefix="$build/fuzz/$kind-"
done
