#!/usr/bin/env bash
# Runs a command with the tools that this project needs, after installing those
# that are missing. docs/contributing/building.md describes the routes.
#
#   with-toolchain.sh [--lint | --optional] COMMAND [ARGUMENT...]
#
#   --lint         also provide the linters
#   --optional     also try to provide what only some tests and demos need
#   TOOLCHAIN      auto (default), system or conda
#   TOOLCHAIN_DIR  where whatever needs no root is installed
set -euo pipefail

llvm=22
cuda=13.0
root=$(cd "$(dirname "$0")/.." && pwd)
dir=$(realpath -m "${TOOLCHAIN_DIR:-$root/.toolchain}")
lint=false
optional=false

say() { echo "toolchain: $*" >&2; }
die() { say "$*"; exit 1; }
run() { say "$*"; "$@" >&2; }
has() { command -v "$1" >/dev/null; }

# CUDA 13 targets no card before sm_75, and needs a driver of release 580.
IFS='., ' read -r major minor driver _ < <(nvidia-smi --format=csv,noheader \
  --query-gpu=compute_cap,driver_version 2>/dev/null) || true
if [[ -z ${CLAD_NO_GPU:-} && ${major:-}${minor:-}${driver:-} =~ ^[0-9]{5,}$ ]]; then
  ((driver >= 525)) || die "NVIDIA's driver $driver is too old; install 525 or later"
  ((major * 10 + minor >= 75 && driver >= 580)) || cuda=12.9
fi

# --- What is installed --------------------------------------------------------

# Prints the folder of Clang's real executable, which holds LLVM's other tools.
find_llvm_bin() {
  local clang
  for clang in "clang++-$llvm" clang++ "/usr/lib/llvm-$llvm/bin/clang++"; do
    if [[ $("$clang" -dumpversion 2>/dev/null) == "$llvm".* ]]; then
      dirname "$(realpath "$(command -v "$clang")")"
      return
    fi
  done
  echo "/usr/lib/llvm-$llvm/bin"
}

# Prints the root of a CUDA toolkit of a supported release, if there is one.
find_cuda() {
  local path version on_path=
  if has ptxas; then
    on_path=$(dirname "$(dirname "$(realpath "$(command -v ptxas)")")")
  fi
  for path in "${CUDA_PATH:-}" "${CUDA_HOME:-}" "$dir/cuda" "$on_path" \
    /usr/local/cuda /opt/cuda; do
    [[ -f $path/include/cuda.h && -d $path/nvvm/libdevice ]] || continue
    # One that the user names will do without cuBLAS, whose tests are skipped.
    [[ -f $path/include/cublas_v2.h || $path == "${CUDA_PATH:-}" ]] || continue
    version=$(sed -n 's/^#define CUDA_VERSION //p' "$path/include/cuda.h")
    if ((version >= 12090)) && [[ $cuda != 12.* || $version == 12* ]]; then
      echo "$path"
      return
    fi
  done
}

has_gtest() {
  compgen -G '/usr/lib*/cmake/GTest' >/dev/null ||
    compgen -G '/usr/lib/*/cmake/GTest' >/dev/null ||
    compgen -G '/usr/local/lib*/cmake/GTest' >/dev/null
}

# Prints Debian's name of each package that the system lacks.
missing_packages() {
  local bin
  bin=$(find_llvm_bin)
  [[ -x $bin/clang++ ]] || echo "clang-$llvm"
  # Clang links CUDA programs through this.
  [[ -x $bin/clang-linker-wrapper ]] || echo "clang-tools-$llvm"
  [[ -d $bin/../include/clang/Frontend ]] || echo "libclang-$llvm-dev"
  [[ -d $bin/../include/llvm/ADT ]] || echo "llvm-$llvm-dev"
  [[ -x $bin/FileCheck || -x $bin/../libexec/llvm/FileCheck ]] ||
    echo "llvm-$llvm-tools"
  [[ -f /usr/include/zlib.h ]] || echo zlib1g-dev
  [[ -f /usr/include/zstd.h ]] || echo libzstd-dev
  has cmake || echo cmake
  has ninja || echo ninja-build
  has_gtest || printf '%s\n' libgtest-dev libgmock-dev
  if $lint; then
    [[ -x $bin/clang-format ]] || echo "clang-format-$llvm"
    [[ -x $bin/clang-tidy ]] || echo "clang-tidy-$llvm"
    has shellcheck || echo shellcheck
  fi
}

# The same for those without which some tests are skipped.
missing_optional_packages() {
  [[ -f /usr/include/trilinos/Kokkos_Core.hpp ]] || echo libtrilinos-kokkos-dev
  { has mpicxx && has mpirun; } || printf '%s\n' libopenmpi-dev openmpi-bin
  [[ -d /usr/include/eigen3 ]] || echo libeigen3-dev
  [[ -d /usr/include/glm ]] || echo libglm-dev
  [[ -f $(find_llvm_bin)/../lib/libomp.so ]] || echo "libomp-$llvm-dev"
  has rustc || echo rustc
  has ccache || echo ccache
  [[ -x $(find_llvm_bin)/clangd ]] || echo "clangd-$llvm"
  # lit needs this to stop a test that hangs.
  /usr/bin/python3 -c 'import psutil' 2>/dev/null || echo python3-psutil
}

has_nccl() {
  [[ -f $CUDA_PATH/include/nccl.h || -f /usr/include/nccl.h ||
    -f $NCCL_ROOT/include/nccl.h ]]
}

# --- The system route: apt, and pip for what apt does not have -----------------

as_root() {
  if ((EUID == 0)); then run "$@"; else run sudo "$@"; fi
}

# Fails, having installed nothing, if apt cannot supply all the packages.
apt_install() {
  has apt-get && { ((EUID == 0)) || has sudo; } || return 1
  # One unreachable source must not stop us if the others have what we need.
  as_root apt-get update -qq || true
  apt-get install --simulate "$@" &>/dev/null || return 1
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "$@"
}

pip_install() {
  if [[ ! -x $dir/python/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv ||
      die "Python 3 with its venv module is required"
    run python3 -m venv "$dir/python"
  fi
  run "$dir/python/bin/pip" install --quiet "$@"
}

# Debian and Ubuntu package no recent toolkit, but NVIDIA publishes its parts as
# wheels, which together have a toolkit's layout.
install_cuda_wheels() {
  [[ $cuda != 12.* ]] ||
    die "this card or driver needs CUDA $cuda; install that, or use TOOLCHAIN=conda"
  say "no CUDA toolkit of release 12.9 or later, with cuBLAS: installing $cuda in $dir"
  pip_install --upgrade --target "$dir/wheels" \
    "cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,curand,cublas,nvrtc,nvtx]==$cuda.*"
  local library toolkit=$dir/wheels/nvidia/cu${cuda%.*}
  for library in cudart cublas nvrtc; do
    ln -sf "lib$library.so.${cuda%.*}" "$toolkit/lib/lib$library.so"
  done
  ln -sfn "$toolkit" "$dir/cuda"
}

install_nccl_wheel() {
  pip_install --upgrade --no-deps --target "$dir/nccl" "nvidia-nccl-cu${cuda%.*}" &&
    ln -sf libnccl.so.2 "$dir/nccl/nvidia/nccl/lib/libnccl.so"
}

# Never fails. One package that apt lacks does not hold back the others.
install_optional() {
  local package packages
  mapfile -t packages < <(missing_optional_packages)
  if ((${#packages[@]} > 0)) && ! apt_install "${packages[@]}"; then
    for package in "${packages[@]}"; do
      apt_install "$package" || say "no $package: the tests that need it are skipped"
    done
  fi
  has_nccl || (install_nccl_wheel) || say "no NCCL: the tests that need it are skipped"
}

use_system() {
  [[ -n $(find_cuda) ]] || install_cuda_wheels
  CUDA_PATH=$(find_cuda)
  PATH=$(find_llvm_bin):$PATH:$dir/python/bin
  export NCCL_ROOT=${NCCL_ROOT:-$dir/nccl/nvidia/nccl}
  if $optional; then
    install_optional
  fi
  if $lint && ! { has ruff && has mypy; }; then
    pip_install ruff mypy
  fi
  # Only conda-forge packages actionlint. Without it, lint.sh says so.
  PATH=$PATH:$dir/actionlint/bin
  if $lint && ! has actionlint && [[ -n $(find_conda) ]]; then
    from_conda_forge create "$dir/actionlint" actionlint
  fi
}

# --- The conda route: everything from conda-forge, without root ----------------

find_conda() {
  local program
  for program in micromamba mamba conda; do
    if has $program; then
      echo $program
      return
    fi
  done
}

# from_conda_forge create|install PREFIX PACKAGE...
from_conda_forge() {
  run "$(find_conda)" "$1" --yes --prefix "$2" \
    --override-channels --channel conda-forge "${@:3}"
}

# Installs once, and again if the list changes. The linters come at once: added
# later, they may not exist for the Python that was chosen without them.
conda_install() {
  local stamp=$dir/conda/.installed platform=linux-64 verb=install
  [[ $(uname -m) != aarch64 ]] || platform=linux-aarch64
  local packages=(
    "clangdev=$llvm" "llvmdev=$llvm" "clangxx=$llvm" "llvm-tools=$llvm" lit
    cmake ninja gtest gmock zlib zstd
    "cuda-version=$cuda" cuda-nvcc-tools cuda-nvvm-tools cuda-cudart-dev
    cuda-cccl libcurand-dev libcublas-dev cuda-nvrtc-dev "cuda-crt-dev_$platform"
    psutil
    "clang-tools=$llvm" ruff mypy shellcheck actionlint
  )
  [[ $(cat "$stamp" 2>/dev/null) != "${packages[*]}" ]] || return 0
  [[ -n $(find_conda) ]] || die "micromamba, mamba or conda is required"
  [[ -d $dir/conda/conda-meta ]] || verb=create
  from_conda_forge $verb "$dir/conda" "${packages[@]}"
  echo "${packages[*]}" >"$stamp"
}

use_conda() {
  local prefix=$dir/conda
  conda_install

  # conda spreads the toolkit over two places, and Clang expects one.
  local target
  target=$(echo "$prefix"/targets/*-linux)
  CUDA_PATH=$prefix/cuda
  mkdir -p "$CUDA_PATH"
  ln -sfn "$prefix/bin" "$CUDA_PATH/bin"
  ln -sfn "$prefix/nvvm" "$CUDA_PATH/nvvm"
  ln -sfn "$target/include" "$CUDA_PATH/include"
  ln -sfn "$target/lib" "$CUDA_PATH/lib64"

  PATH=$prefix/bin:$PATH
  export CMAKE_PREFIX_PATH=$prefix
}

# --- Choosing a route ----------------------------------------------------------

complete_system() {
  local packages
  mapfile -t packages < <(missing_packages)
  ((${#packages[@]} > 0)) || return 0
  say "missing: ${packages[*]}"
  apt_install "${packages[@]}"
}

case ${1:-} in
--lint) lint=true && shift ;;
--optional) optional=true && shift ;;
esac
(($# > 0)) || die "usage: $0 [--lint | --optional] COMMAND [ARGUMENT...]"

case ${TOOLCHAIN:-auto} in
conda) use_conda ;;
system)
  complete_system || die "apt cannot install these; try TOOLCHAIN=conda"
  use_system
  ;;
auto)
  if [[ -d $dir/conda/conda-meta ]] ||
    [[ $cuda == 12.* && -z $(find_cuda) && -n $(find_conda) ]]; then
    use_conda
  elif complete_system; then
    use_system
  elif [[ -n $(find_conda) ]]; then
    say "apt cannot install these: using conda-forge (about 4 GB, in $dir)"
    use_conda
  else
    die "apt cannot install these. Install them, or micromamba, and try again."
  fi
  ;;
*) die "TOOLCHAIN must be auto, system or conda, not '$TOOLCHAIN'" ;;
esac

export PATH CUDA_PATH
exec "$@"
