// Each refusal goes away when its advice is followed.
//
// REQUIRES: mpi
// RUN: %cladcxx %mpi_include %refused %s
// RUN: %cladcxx %mpi_include %s -o %t %mpi_link
// RUN: %mpirun -n 2 %t
#include "advice/advice.h"

#include <memory>
#include <mpi.h>

static const MPI_Comm world = MPI_COMM_WORLD;
static int other;

// Each function gives the product of both ranks' numbers.

static double reduced(double x) {
  double all = 0;
#ifdef REFUSED
  MPI_Request request;
  // expected-error@+1 {{the blocking forms of bcast, reduce, allreduce}}
  MPI_Iallreduce(&x, &all, 1, MPI_DOUBLE, MPI_PROD, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
#else
  MPI_Allreduce(&x, &all, 1, MPI_DOUBLE, MPI_PROD, world);
#endif
  return all;
}

static double fromAnyone(double x) {
  double got = 0;
  MPI_Request request;
#ifdef REFUSED
  // expected-error@+1 {{name one of them}}
  MPI_Irecv(&got, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &request);
#else
  MPI_Irecv(&got, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, world, &request);
#endif
  MPI_Send(&x, 1, MPI_DOUBLE, other, 0, world);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return x * got;
}

static double asBytes(double x) {
#ifdef REFUSED
  alignas(double) char raw[8];
#else
  double raw[1];
#endif
  // expected-error@+1 {{pass a pointer to their type}}
  MPI_Sendrecv(&x, 8, MPI_BYTE, other, 1, raw, 8, MPI_BYTE, other, 1, world,
               MPI_STATUS_IGNORE);
  return x * *(double *)raw;
}

static double nest(double x, int depth) {
#ifdef REFUSED
  double got[1];
#else
  auto memory = std::make_unique<double>();
  double *got = memory.get();
#endif
  MPI_Request request;
  // expected-error@+1 {{use memory from the heap}}
  MPI_Irecv(got, 1, MPI_DOUBLE, other, 2, world, &request);
  MPI_Send(&x, 1, MPI_DOUBLE, other, 2, world);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return depth ? x * nest(x, depth - 1) : *got;
}
static double recursive(double x) { return nest(x, 1); }

static double swapped(double x) {
  // expected-error@+1 {{use clad::gradient or clad::jacobian_vector_product}}
  MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_PROD, world);
  return x;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(world, &other);
  const double own = 2 + other, theirs = 3 - other;
  other = 1 - other;
  auto check = [&](const char *what, auto gradient) {
    double slope = 0;
    gradient.execute(own, &slope);
    expect(what, slope, 2 * theirs);
  };
  check("a blocking reduction", clad::gradient(reduced));
  check("a named tag", clad::gradient(fromAnyone));
  check("a typed buffer", clad::gradient(asBytes));
  check("the heap", clad::gradient(recursive));
#ifdef REFUSED
  clad::differentiate<2>(swapped, "x");
#else
  check("a gradient", clad::gradient(swapped));
#endif
  MPI_Finalize();
}
