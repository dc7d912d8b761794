#!/bin/sh
# Takes the place of %run while a bundle is built: puts the program into the
# bundle, with a job that runs it.
#
#   record.sh BUNDLE TEST pass|fail PROGRAM [ARGUMENT...]
set -eu

bundle=$1 test=$2 expected=$3 program=$4
shift 4

quote() { printf "'%s' " "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }

# Named by content: a test may reuse a name, and tests may share a program.
stored=programs/$(sha256sum <"$program" | cut -c 1-16)
llvm-strip "$program" -o "$bundle/$stored"

name=${test#"$(cd "$(dirname "$0")/.." && pwd -P)"/}
mkdir -p "$(dirname "$bundle/jobs/$name")"
{
  printf '%s ' "$expected"
  # The label tells apart the runs of one test.
  quote "$(basename "$program") $*"
  # The runtime's settings are a part of the test.
  env | grep '^CLAD_' | while IFS= read -r setting; do quote "$setting"; done
  printf '%s ' -- "./$stored"
  for argument; do quote "$argument"; done
  echo
} >>"$bundle/jobs/$name"
