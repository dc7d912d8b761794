#include "clad/Differentiator/Differentiator.h"

#include <mpi.h>

#include "distributed.top.head"

int main() {
  MPI_Init(nullptr, nullptr);
  double x[] = {3}, d_x[] = {0};
  int n = 1;
#include "distributed.top.tail"
  MPI_Finalize();
  return d_x[0] != 6;
}
