// The host and device passes agree on names, however they are run.

// One request in two files, one of them for two architectures.
// RUN: %header_only -c -DOTHER --cuda-gpu-arch=sm_80 %s -o %t.other.o
// RUN: %header_only -c -fplugin-arg-clad--fdump-derived-fn %s -o %t.o \
// RUN:   | FileCheck %s --implicit-check-not=cube_grad
// RUN: %header_only %t.o %t.other.o -o %t
// RUN: %run %t
// CHECK: __global__ void {{.*}}cube_grad(

// RUN: rm -rf %t.temps && mkdir %t.temps
// RUN: %header_only -save-temps=obj -c %s -o %t.temps/main.o
// RUN: %header_only %t.temps/main.o %t.other.o -o %t.saved
// RUN: %run %t.saved

#ifndef __CUDA_ARCH__
#include "clad/Differentiator/Differentiator.h"
// Only the host pass sees this one, which must not renumber the others.
static double twice(double v) { return 2 * v; }
static auto hostOnly = clad::gradient(twice);
#endif

#include "Inputs/shared.h"

#ifdef OTHER
double other() { return slopeOfCube(1); }
#else
double other();
int main() { return other() != 3 || slopeOfCube(2) != 12; }
#endif
