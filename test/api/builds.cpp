// The plugin fits the usual ways of running a compiler.

// One request in two files.
// RUN: %cladcxx -c -DOTHER %s -o %t.other.o
// RUN: %cladcxx -O2 %s %t.other.o -o %t && %t

// Preprocessing on its own, and standard input.
// RUN: rm -rf %t.temps && mkdir %t.temps
// RUN: %cladcxx -save-temps=obj %s %t.other.o -o %t.temps/app && %t.temps/app
// RUN: %cladcxx -I %S -x c++ - -x none %t.other.o -o %t < %s && %t

// A request in a precompiled header.
// RUN: %cladcxx -x c++-header %S/Inputs/shared.h -o %t.pch
// RUN: %cladcxx -DPRECOMPILED -include-pch %t.pch %s %t.other.o -o %t && %t

// Dependency files name real files only.
// RUN: %cladcxx -g -MD -MF %t.d -c %s -o %t.o
// RUN: FileCheck %s --input-file %t.d --implicit-check-not='<clad>'
// CHECK: Inputs/shared.h

#ifndef PRECOMPILED
#include "Inputs/shared.h"
#endif

#if defined(OTHER) && !defined(AGAIN)
// A file that includes itself ends twice.
#define AGAIN
#define PRECOMPILED
#include __FILE__
double other() { return slopeOfCube(1); }
#elif !defined(AGAIN)
double other();
int main() { return other() != 3 || slopeOfCube(2) != 12; }
#endif

// Generated code is safe from macros.
#ifndef AGAIN
#define d_v !
#define cube_grad !
#define double float
#define clad !
#endif
