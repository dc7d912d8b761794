#!/usr/bin/env bash
# Runs every linter, and fails if any of them does.
#
#   lint.sh BUILD [REGEX]    BUILD has its precompiled headers; REGEX selects files
set -uo pipefail

build=$(realpath "$1")
filter=${2:-.}
cd "$(dirname "$0")/.." || exit 2
failed=()

# Prints the project's files that match any of the patterns.
files() {
  git ls-files --cached --others --exclude-standard -- "$@" |
    grep -E -- "$filter" | while IFS= read -r file; do
    [[ ! -f $file ]] || echo "$file"
  done
}

# each COMMAND...: runs it for every line of the input, in parallel. The line
# takes the place of {}.
each() {
  echo "lint: $1"
  xargs -r -d '\n' -P "${JOBS:-$(nproc)}" -I {} "$@" || failed+=("$1")
}

# The libraries that some tests require, and this machine lacks.
toolkit=$(sed -n 's/^CLAD_CUDA_PATH:PATH=//p' "$build/CMakeCache.txt")/include
missing=none
for library in eigen:/usr/include/eigen3 glm:/usr/include/glm \
  "cufft:$toolkit/cufft.h" "cusparse:$toolkit/cusparse.h" \
  "cusolver:$toolkit/cusolverDn.h"; do
  [[ -e ${library#*:} ]] || missing+="|${library%%:*}"
done

# Programs that use the plugin. Tests that do not run are left out: they are
# fragments, or wrong on purpose. So is one that only the plugin can parse.
programs() {
  files 'benchmark/*.cu' 'benchmark/*.cpp' 'demos/*.cu' 'test/kernels/*.cu' \
    ':!benchmark/python/extension.cu'
  files 'test/*.cu' 'test/*.cpp' ':!test/kernels' ':!test/distributed' \
    ':!test/kokkos' ':!test/cooperation/ordered_atomics.cu' |
    xargs -r -d '\n' grep -l '%run\|GRADCHECK_GRADIENT' |
    xargs -r -d '\n' grep -LE "REQUIRES:.*($missing)"
}

git rev-parse --git-dir >/dev/null || exit 2

echo "lint: clang-format"
files '*.h' '*.cpp' '*.cu' '*.cuh' |
  xargs -r -d '\n' -n 100 -P "${JOBS:-$(nproc)}" clang-format --dry-run --Werror ||
  failed+=(clang-format)
each shellcheck {} < <(files '*.sh' .ci/run)
if command -v actionlint >/dev/null; then
  each actionlint {} < <(files '.github/workflows/*.yml')
else
  echo "lint: actionlint is not installed, so the workflows are not checked"
fi
each ruff check --quiet {} < <(files '*.py')
each ruff format --quiet --diff {} < <(files '*.py')
# One file a run, as lit's configuration files share their names.
JOBS=1 each mypy --no-error-summary {} < <(files '*.py')

echo "lint: clang-tidy"
python3 scripts/tidy.py "$build" --jobs "${JOBS:-$(nproc)}" \
  < <(files 'lib/*.cpp' 'tools/*.cpp' 'unittests/*.cpp') || failed+=(clang-tidy)
# clang-tidy cannot load the plugin, so the macros tell the runtime that it has.
cuda=(--config "$build/cuda.cfg" --cuda-host-only -Qunused-arguments -std=c++17
  -D__CLAD__ -Iinclude -Itest -isystem /usr/include/eigen3)
# These headers take longer to read than most programs take to check. Ours are
# checked further down.
printf '%s\n' '#pragma clang system_header' >"$build/lint-headers.h"
printf '#include <%s>\n' algorithm cmath complex functional map memory random \
  string vector clad/Differentiator/Differentiator.h >>"$build/lint-headers.h"
for kind in cu cpp; do
  header=$build/lint-headers.$kind
  echo '#include "lint-headers.h"' >"$header"
  "$build/bin/clang++" "${cuda[@]}" -D__CLAD_COMPILING__ -S -Xclang -emit-pch \
    -fpch-instantiate-templates "$header" -o "$header.pch"
  each clang-tidy --quiet {} -- "${cuda[@]}" -D__CLAD_COMPILING__ \
    -include-pch "$header.pch" < <(programs | grep "\.$kind$")
done
# Without the second macro, a demo includes all of the runtime.
each clang-tidy --quiet {} -- "${cuda[@]}" < <(files 'demos/wave_inversion.cu')
# So does this test, with those of MPI and NCCL.
nccl=$(sed -n 's/^CLAD_NCCL_PATH:PATH=//p' "$build/CMakeCache.txt")/include
if [[ -f $nccl/nccl.h ]] && mpi=$(mpicc --showme:incdirs 2>/dev/null); then
  each clang-tidy --quiet {} -- "${cuda[@]}" -isystem "${mpi%% *}" \
    -idirafter "$nccl" -DOMPI_SKIP_MPICXX -include mpi.h -include nccl.h \
    < <(files 'test/distributed/nccl.cu')
fi
kokkos=$(sed -n 's/^CLAD_KOKKOS_INCLUDE_DIR:PATH=//p' "$build/CMakeCache.txt")
if [[ -d $kokkos ]] && ! grep -qx -- -xcuda "$build/kokkos.cfg"; then
  each clang-tidy --quiet {} -- -std=c++17 -D__CLAD__ -Iinclude -isystem "$kokkos" \
    < <(files 'demos/kokkos_heat.cpp')
fi

if ((${#failed[@]} > 0)); then
  echo "lint: failed: ${failed[*]}" >&2
  exit 1
fi
echo "lint: clean"
