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

// RUN: not %cladcxx -fsyntax-only -fplugin-arg-clad--enable-va \
// RUN:   -fplugin-arg-clad--disable-va %s 2>&1 | FileCheck %s --check-prefix=PAIR
// PAIR: error: the option '-enable-va' contradicts '-disable-va'

// The other way to load the plugin, and the other flags.
// RUN: rm -rf %t.dir && mkdir %t.dir && cd %t.dir
// DEFINE: %{flag} = -Xclang -plugin-arg-clad -Xclang
// RUN: %clang -fsyntax-only -I %S/../../include %s \
// RUN:   -Xclang -add-plugin -Xclang clad -Xclang -load -Xclang %bin/../lib/clad.so \
// RUN:   %{flag} -version %{flag} -fdump-source-fn %{flag} -fdump-source-fn-ast \
// RUN:   %{flag} -fdump-derived-fn-ast %{flag} -fgenerate-source-file \
// RUN:   %{flag} -enable-tbr %{flag} -disable-ua %{flag} -fprint-num-diff-errors \
// RUN:   %{flag} -fno-validate-clang-version | FileCheck %s --check-prefix=OTHERS
// OTHERS: clad-gpu version
// OTHERS: double f(double a, double b, double c) {
// OTHERS: FunctionDecl {{.*}} f 'double (double, double, double)'
// OTHERS: FunctionDecl {{.*}} f_grad_0_2 '

// The exported source needs no plugin.
// RUN: %bin/clang++ -I %S/../../include -I %t.dir -DEXPORTED %s -o %t && %t
// RUN: rm Derivatives.cpp && mkdir Derivatives.cpp
// RUN: not %cladcxx -fsyntax-only -fplugin-arg-clad--fgenerate-source-file %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNWRITABLE
// UNWRITABLE: error: clad cannot write 'Derivatives.cpp'

// RUN: not %cudaxx -fsyntax-only -I %S/../../include %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ABSENT
// ABSENT: a derivative needs the Clad plugin

#include "clad/Differentiator/Differentiator.h"

double f(double a, double b, double c) { return a * b * c; }

struct Identity {
  double operator()(double v) const { return v; }
};

#ifdef EXPORTED
#define CLAD_EXPORT_NO_DECLARATIONS
#include "Derivatives.cpp"

int main() {
  double da = 0, dc = 0;
  return f_grad_0_2(2, 3, 5, &da, &dc) != 30 || da != 15 || dc != 6;
}
#else
int main() {
  clad::gradient(f);
  clad::gradient(f);
  clad::gradient(f, "c, a").dump();
  clad::gradient(Identity());
}
#endif
