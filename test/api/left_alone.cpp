// The plugin adds nothing to a file that has errors, has no requests or is C.
// RUN: %cladcxx -fsyntax-only -DBROKEN -Xclang -verify=broken %s
// RUN: %cladcxx -fsyntax-only -DUNCLOSED -Xclang -verify=unclosed %s
// RUN: %cladcxx -x c -fsyntax-only -pedantic -Wall -Werror %s
// RUN: %cladcxx -S -emit-llvm -pedantic -Wall -Werror %s -o - \
// RUN:   | FileCheck %s --implicit-check-not=__clad_
// CHECK: define {{.*}}plain

#ifdef __cplusplus
#if __CLAD__ != 1
#error "the plugin defines __CLAD__"
#endif
#include "clad/Differentiator/Differentiator.h"
#endif

double plain(double v) { return v * v; }

#ifdef BROKEN
double broken(double v) { return v * w; } // broken-error {{undeclared}}
void request() { clad::gradient(broken, "nonsense"); }
#endif

#ifdef UNCLOSED
// unclosed-error@* {{expected '}'}}
void request() { // unclosed-note {{to match this '{'}}
  clad::gradient(plain);
#endif
