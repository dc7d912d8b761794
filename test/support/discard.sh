#!/bin/sh
# Takes FileCheck's place while a bundle is built. It reads its input so that
# the command before it does not die of a closed pipe.
for argument; do
  case $argument in
  -input-file* | --input-file*) exit 0 ;;
  esac
done
exec cat >/dev/null
