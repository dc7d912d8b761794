// With Nvtx.h, a gradient names its sweeps for a profiler.
// REQUIRES: nvtx
// RUN: %cladxx %s -o %t && %run %t | FileCheck %s
// CHECK:      push twice_grad
// CHECK-NEXT: push forward sweep
// CHECK-NEXT: pop
// CHECK-NEXT: push reverse sweep
// CHECK-NEXT: pop
// CHECK-NEXT: pop
#include "clad/Differentiator/Nvtx.h"
#include "kernelcheck.h"

__global__ void scale(double *u) { *u *= 2; }
void twice(double *u) { scale<<<1, 1>>>(u); }

int main() {
  static const auto nvtx = clad::detail::profiler;
  clad::detail::profiler = {[](const char *name) {
                              std::printf("push %s\n", name);
                              nvtx.push(name);
                            },
                            [] {
                              std::puts("pop");
                              nvtx.pop();
                            }};
  gradcheck::Cells<> u{1}, d_u{1};
  clad::gradient(twice).execute(u.get(), d_u.get());
  d_u.expect("twice", {2});
}
