#!/bin/sh
# Succeeds if programs should run on a GPU rather than in clad-sim.
[ -z "${CLAD_NO_GPU:-}" ] && nvidia-smi -L 2>/dev/null | grep -q '^GPU'
