#!/usr/bin/env bash
# Gets Clad as a user would, and builds and runs a project with it, all outside
# the checkout.
#
#   use.sh archive|fetch CMAKE BUILD CLANG CUDA
set -euxo pipefail

route=$1 cmake=$2 build=$3 clang=$4 cuda=$5
inputs=$(cd "$(dirname "$0")" && pwd)
source=$(cd "$inputs/../../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$inputs/project" "my project"

# build_and_run OPTION...
build_and_run() {
  "$cmake" -S "my project" -B out -DCMAKE_CUDA_COMPILER="$clang" \
    -DCUDAToolkit_ROOT="$cuda" -DCMAKE_CUDA_ARCHITECTURES=90 \
    -DCMAKE_CUDA_FLAGS=--cuda-gpu-arch=sm_90 "$@"
  "$cmake" --build out --parallel 1
  "$(dirname "$cmake")/ctest" --test-dir out --output-on-failure --no-tests=error
}

if [[ $route == archive ]]; then
  "$cmake" --install "$build" --prefix installed >/dev/null
  "$(dirname "$cmake")/cpack" --config "$build/CPackConfig.cmake" -B .
  tar -xzf clad-gpu-*.tar.gz
  mv clad-gpu-*/ "moved here"
  diff <(cd installed && find . | sort) <(cd "moved here" && find . | sort)
  if grep -rIF -e "$source/" -e "$build/" -e "$work" "moved here"; then
    exit 1
  fi
  build_and_run -DCMAKE_PREFIX_PATH="$work/moved here" -DLATE_CUDA=ON \
    -DWITH_RUNTIME=ON \
    -DCMAKE_CXX_COMPILER="$clang"
else
  git init -q -b main repository
  cp -r "$source"/{CMakeLists.txt,LICENSE,README.md,benchmark,cmake,demos} \
    "$source"/{docs,include,lib,tools} repository
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@localhost commit -qm test
  # C++ is left to the machine's default compiler.
  export BUILT=$build
  build_and_run -G Ninja -DURL="file://$work/repository" -DEARLY_CUDA=ON \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$inputs/reuse.sh"
fi
