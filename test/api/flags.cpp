// RUN: %cladcxx -fsyntax-only -fplugin-arg-clad--fdump-derived-fn %s \
// RUN:   | FileCheck %s --check-prefix=DUMP --implicit-check-not=_grad
// DUMP: double f_grad(
// DUMP: double f_grad_0_2(
// DUMP: double operator_call_grad(

// RUN: %cladcxx %s -o %t
// RUN: %t | FileCheck %s --check-prefix=CODE
// CODE:      The code is:
// CODE-NEXT: double f_grad_0_2(double a, double b, double c, double *d_a, double *d_c) {

// RUN: %cladcxx -fsyntax-only -fplugin-arg-clad--help %s \
// RUN:   | FileCheck %s --check-prefix=HELP
// HELP: -fdump-derived-fn

// RUN: not %cladcxx -fsyntax-only -fplugin-arg-clad--fast %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown flag '-fast' for clad

// RUN: not %cudaxx -fsyntax-only -I %S/../../include %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ABSENT
// ABSENT: a derivative needs the Clad plugin

#include "clad/Differentiator/Differentiator.h"

double f(double a, double b, double c) { return a * b * c; }

int main() {
  clad::gradient(f);
  clad::gradient(f);
  clad::gradient(f, "c, a").dump();
  clad::gradient([](double v) { return v; });
}
