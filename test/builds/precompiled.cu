// Requests in a precompiled header, of which CUDA needs one for each side. It
// is a system header, as CMake would make it.
//
// RUN: echo '#include "builds/Inputs/prefix.cuh"' > %t.cu
// RUN: %header_only -S -Xclang -emit-pch --cuda-host-only %t.cu -o %t.host
// RUN: %header_only -S -Xclang -emit-pch --cuda-device-only %t.cu -o %t.device
// RUN: %header_only -Xarch_host -Wp,-include-pch,%t.host \
// RUN:   -Xarch_device -Wp,-include-pch,%t.device %s -o %t
// RUN: %run %t

#ifndef PREFIX_CUH
#include "Inputs/prefix.cuh"
#endif

int main() {
  double slope = 0;
  early.execute(at, &slope);
  return slope != 6 || !areGradientsRight();
}
