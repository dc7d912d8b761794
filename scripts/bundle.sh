#!/bin/sh
# Builds the tests that use %run into BUILD/bundle, to be run on another machine.
#
#   bundle.sh BUILD [LIT ARGUMENT...]
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
shift
bundle=$build/bundle

# Start afresh: a program left from an older plugin would pass for a new one.
rm -rf "$bundle"
mkdir -p "$bundle/programs" "$bundle/jobs"
cp "$root/test/support/run-bundle.sh" "$bundle/run.sh"

"$build/bin/clad-lit" --succinct --verbose --param "bundle=$bundle" "$@" "$root/test"
echo "$(du -sh "$bundle" | cut -f 1) in $bundle. Run its run.sh on a machine with a GPU."
