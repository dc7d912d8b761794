// What cannot be __managed__ is an error at its line.
//
// RUN: %cladxx -fsyntax-only --cuda-host-only -Xclang -verify %s
//
// The same holds in a file that the command line includes.
// RUN: %cladxx -fsyntax-only --cuda-host-only -Xclang -verify -include %s -x cuda /dev/null

__managed__ double x;

// expected-error@+1 {{'fixed' cannot be __managed__: it is const}}
__managed__ const int fixed[2] = {1, 2};
// expected-error@+1 {{'alias' cannot be __managed__: it is a reference}}
__managed__ double &alias = x;
// expected-error@+1 {{'table' cannot be __managed__: it is also in another memory space}}
__managed__ __constant__ int table[4];
// expected-error@+1 {{'function' cannot be __managed__: it is not a variable}}
__managed__ void function() {}

struct Holder {
  // expected-warning@+2 {{attribute only applies to}}
  // expected-error@+1 {{'member' cannot be __managed__: it is not a variable}}
  __managed__ int member;
};

// expected-error@+1 {{'generic<const int>' cannot be __managed__: it is const}}
template <class T> __managed__ T generic = 1;
const int *instance = &generic<const int>;

// expected-error@+1 {{the address of __managed__ variable 'x' cannot initialize a thread_local variable}}
thread_local double *perThread = &x;
thread_local double copied = x;

// expected-error@+1 {{__managed__ variable 'elsewhere' is used but not defined in this file}}
extern __managed__ int elsewhere;
extern __managed__ int unused;

int use() {
  // expected-error@+1 {{not allowed on non-static local variables}}
  __managed__ int automatic;
  // expected-error@+1 {{'kept' cannot be __managed__: it is inside a host function}}
  static __managed__ int kept;
  return elsewhere;
}
