// What cannot be exported is an error.
//
// DEFINE: %{export} = -fsyntax-only -ferror-limit=0 -Qunused-arguments -fplugin-arg-clad--fgenerate-source-file
// RUN: rm -f %t.cu
// RUN: not %cladxx --cuda-host-only %{export}=%t.cu %s 2>&1 | FileCheck %s --implicit-check-not=error:
// RUN: not %cladxx --cuda-host-only -DNEEDY %{export}=%t.cu %s 2>&1 | FileCheck %s --check-prefix=NEEDY
//
// RUN: not %cladxx --cuda-device-only %{export}=%t.cu %s 2>&1 | FileCheck %s --check-prefix=DEVICE
//
// RUN: echo > %t.cpp
// RUN: not %cladcxx %{export}=%t.cpp %t.cpp 2>&1 | FileCheck %s --check-prefix=SELF
// SELF: error: clad cannot write '{{.*}}': it is the file that is being compiled
// RUN: not %cladcxx %{export}=%t.out -x c++-cpp-output %t.cpp 2>&1 | FileCheck %s --check-prefix=TEMPS
// TEMPS: error: clad cannot write '{{.*}}': the input is already preprocessed

#include "clad/Differentiator/Differentiator.h"

double fine(double x) { return x * x; }
__global__ void kernel(double *x) { *x *= *x; }

double counted(double x) {
  static int calls;
  return x * ++calls;
}

int opaque();
double initialised(double x) {
  static const int first = opaque();
  return x * first;
}

struct Shape {
  virtual double area(double x) const { return x * x; }
};
double dispatched(double x, const Shape &shape) { return shape.area(x); }

class Secretive {
  int hidden() const;

public:
  double shown(double x) const { return x * hidden(); }
};

int requester() try { return clad::gradient(fine), 1; } catch (...) {
  return 0;
}
double needy(double x) { return x * requester(); }

double ranged(const double *a) { return a[0] * a[1]; }

#ifdef __CUDA_ARCH__
__global__ void special(double *x) { *x *= __nvvm_read_ptx_sreg_smid(); }

template <class F> __global__ void partly(F) {
  asm volatile("bar.sync 1, 32;");
}
double launching(double x) {
  partly<<<1, 32>>>([] {});
  return x;
}

void on_device() {
  // DEVICE: :[[@LINE+1]]:{{.*}} error: {{.*}} '__nvvm_read_ptx_sreg_smid', which only Clang knows
  clad::gradient(special);
  // DEVICE: :[[@LINE+1]]:{{.*}} error: {{.*}} the kernel 'partly' depends on a lambda
  clad::gradient(launching);
}
#endif

#ifndef NEEDY
int main() {
  struct Local {
    double v;
    static double get(Local l) { return l.v; }
  };
  Shape shape;
  // CHECK: :[[@LINE+1]]:{{.*}} error: cannot export the gradient of 'kernel': its kernels come from the device pass
  clad::gradient(kernel);
  // CHECK: :[[@LINE+1]]:{{.*}} error: {{.*}} the variable 'calls' cannot be named from outside
  clad::gradient(counted);
  // CHECK: :[[@LINE+1]]:{{.*}} error: {{.*}} 'initialised': {{.*}}variable
  clad::gradient(initialised);
  // CHECK: :[[@LINE+1]]:{{.*}} error: {{.*}} it makes a virtual call
  clad::gradient(dispatched, "x");
  // CHECK: :[[@LINE+1]]:{{.*}} error: {{.*}} it calls 'Secretive::hidden', which cannot be named outside its class
  clad::gradient(&Secretive::shown);
  // CHECK: :[[@LINE+1]]:{{.*}} error: {{.*}} the type 'Local' cannot be named from outside
  clad::gradient(Local::get);
  // CHECK: :[[@LINE+1]]:{{.*}} error: {{.*}} a lambda: it has no name
  clad::gradient([](double x) { return x; });
  clad::hessian(ranged, "a[0:1]");
  // CHECK: :[[@LINE+1]]:{{.*}} error: {{.*}} an earlier request is exported as 'ranged_hessian' too
  clad::hessian(ranged, "a[0]");
}
#else
void request() {
  // NEEDY: :[[@LINE+1]]:{{.*}} error: {{.*}} it needs 'requester', which makes a request
  clad::gradient(needy);
}
#endif
