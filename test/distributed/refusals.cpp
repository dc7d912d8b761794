// What MPI could lose a derivative in is an error at its line.
//
// REQUIRES: mpi
// RUN: %cladcxx %mpi_include -fsyntax-only -Xclang -verify -Xclang -verify-ignore-unexpected=note %s
#include "clad/Differentiator/Differentiator.h"

#include <mpi.h>

double overlapped(double x) {
  double sum = 0;
  int count = 1;
  MPI_Request requests[2];
  MPI_Iallreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                 &requests[0]);
  // expected-error@+1 {{cannot differentiate 'MPI_Iallreduce': of MPI, only}}
  MPI_Iallreduce(&x, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD,
                 &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  return sum / count;
}

// Nothing that is sent here is varied, but another rank's may be.
double scanned(double x) {
  double one = 1, sum = 0;
  // expected-error@+1 {{cannot differentiate 'MPI_Scan'}}
  MPI_Scan(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return x * sum;
}

void oneSided(double x, MPI_Win window, char *packed) {
  int position = 0;
  // expected-error@+1 {{cannot differentiate 'MPI_Put'}}
  MPI_Put(&x, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
  // expected-error@+1 {{cannot differentiate 'MPI_Pack'}}
  MPI_Pack(&x, 1, MPI_DOUBLE, packed, 8, &position, MPI_COMM_WORLD);
}

double persistent(double *x, MPI_Request *request) {
  // expected-error@+1 {{cannot differentiate 'MPI_Start'}}
  MPI_Start(request);
  MPI_Wait(request, MPI_STATUS_IGNORE);
  // expected-error@+1 {{'MPI_Irecv': it takes any tag from any source}}
  MPI_Irecv(x, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
            request);
  return *x;
}

double characters(double x) {
  alignas(double) char raw[8];
  // expected-error@+1 {{its buffer is passed as characters, but holds floating-point values}}
  MPI_Bcast(raw, 8, MPI_BYTE, 0, MPI_COMM_WORLD);
  return x * *(double *)raw;
}

double nested(double x, int depth) {
  double got = 0;
  MPI_Request request;
  // expected-error@+1 {{it receives into a local variable of a function that is recursive}}
  MPI_Irecv(&got, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return depth ? got * nested(x, depth - 1) : x;
}

double summed(double x) {
  // expected-error@+1 {{forward mode cannot differentiate 'MPI_Allreduce', which receives floating-point values}}
  MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return x;
}

void guarded(double x) {
  try {
    MPI_Send(&x, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  } catch (int) {
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}
// expected-error@+1 {{cannot differentiate 'guarded': it uses}}
void hidden(double x) { guarded(x); }

double joined(double x) {
  struct {
    double a, b[2];
  } record = {x, {x, x}};
  MPI_Aint places[2];
  MPI_Get_address(&record.b[1], &places[0]);
  // expected-error@+1 {{a datatype may only join the members of one struct}}
  MPI_Get_address(&x, &places[1]);
  return x * record.b[1];
}

void request() {
  clad::gradient(joined);
  clad::gradient(hidden);
  clad::gradient(overlapped);
  clad::gradient(scanned);
  clad::gradient(oneSided, "x");
  clad::gradient(persistent, "x");
  clad::gradient(characters);
  clad::gradient(nested, "x");
  clad::differentiate<2>(summed, "x");
}
