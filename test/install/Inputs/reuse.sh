#!/usr/bin/env bash
# A compiler launcher that takes the object from the build in $BUILT, if that
# has it. A second build of the plugin would take minutes.
set -eu
arguments=("$@")
for i in "${!arguments[@]}"; do
  case ${arguments[i]} in
  -o) object=${arguments[i + 1]} ;;
  -MF) dependencies=${arguments[i + 1]} ;;
  esac
done
[[ -f $BUILT/$object ]] || exec "$@"
if [[ $* == *OF_THE_USER* ]]; then
  echo "the user's flags have reached the plugin" >&2
  exit 1
fi
cp "$BUILT/$object" "$object"
echo "$object:" >"$dependencies"
