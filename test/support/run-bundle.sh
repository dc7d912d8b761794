#!/usr/bin/env bash
# Runs this bundle's tests. Needs a GPU and libcudart.so, and no compiler.
#
#   run.sh [-j JOBS] [--sanitize TOOL] [--with COMMAND] [REGEX]
#
#   --sanitize  run under compute-sanitizer: memcheck, racecheck or synccheck
#   --with      run under another command, such as clad-sim
#   REGEX       run only the tests whose names match
set -uo pipefail

usage() {
  sed -n '2,/^set /s/^# \?//p' "$0" >&2
  exit 2
}

parallel=$(nproc) filter=. wrapper=()
# Apart from a program's own status, so that a finding fails any test.
sanitizer_status=99
while (($# > 0)); do
  case $1 in
  -j) [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || usage; parallel=$2; shift ;;
  --sanitize)
    [[ ${2:-} =~ ^(memcheck|racecheck|synccheck)$ ]] || usage
    # Tests provoke API errors on purpose, and check the others themselves.
    wrapper=(compute-sanitizer --tool "$2" --report-api-errors no
      --error-exitcode "$sanitizer_status")
    shift
    ;;
  --with) [[ -n ${2:-} ]] || usage; wrapper=("$2"); shift ;;
  -*) usage ;;
  *) filter=$1 ;;
  esac
  shift
done

cuda=${CUDA_PATH:-/usr/local/cuda}
export PATH=$PATH:$cuda/bin
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$cuda/lib64
if ((${#wrapper[@]} > 0)); then
  if ! found=$(type -P "${wrapper[0]}"); then
    echo "${wrapper[0]} was not found" >&2
    exit 2
  fi
  wrapper[0]=$(realpath -s "$found")
fi

cd "$(dirname "$0")" || exit 2
results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT

# run_program pass|fail LABEL [SETTING...] -- PROGRAM [ARGUMENT...]
run_program() {
  local expected=$1 label=$2 settings=() output status
  shift 2
  while [[ $1 != -- ]]; do
    settings+=("$1")
    shift
  done
  shift
  output=$(env "${settings[@]}" timeout 300 "${wrapper[@]}" "$@" 2>&1 </dev/null)
  status=$?
  case $expected:$status in
  pass:0) return 0 ;;
  # Statuses from 124 up mean a timeout, a failure to start or a signal.
  fail:*) ((status > 0 && status < 124 && status != sanitizer_status)) && return 0 ;;
  esac
  echo "$label: exit status $status, expected to $expected"
  tail -n 20 <<<"$output"
  return 1
}

# A job holds a test's runs, one a line, as quoted arguments of run_program.
run_job() {
  local line report verdict=PASS
  report=$(while IFS= read -r line; do
    eval "run_program $line" || exit 1
  done <"jobs/$1") || verdict=FAIL
  echo "$verdict: $1${report:+$'\n'$report}"
  echo "$1" >>"$results/$verdict"
}

touch "$results/PASS" "$results/FAIL"
mapfile -t tests < <(find jobs -type f -printf '%P\n' | grep -E -- "$filter" | sort)
for test in "${tests[@]}"; do
  while (($(jobs -rp | wc -l) >= parallel)); do wait -n; done
  run_job "$test" &
done
wait

sort "$results/FAIL" | sed 's/^/failed: /'
passed=$(wc -l <"$results/PASS")
echo "$passed passed, $((${#tests[@]} - passed)) failed"
((passed > 0 && passed == ${#tests[@]}))
