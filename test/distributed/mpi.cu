// MPI on memory of CUDA's. The library need not be able to read device memory.
//
// REQUIRES: mpi
// RUN: %cladxx -O2 -Xarch_host -O0 %mpi_include %s -o %t %mpi_link
// RUN: %mpirun -n 1 %run %t
// RUN: %mpirun -n 2 %run %t 2>&1 | FileCheck %s
// RUN: %mpirun -n 4 %run %t
// RUN: env CLAD_TEST_AWARE=1 %mpirun -n 2 %run %t
#include "Inputs/patterns.h"

// An MPI that says it is CUDA-aware is given the buffers themselves. Any can
// read managed memory, so that is all that such a run uses.
const bool isAware = std::getenv("CLAD_TEST_AWARE");
extern "C" int MPIX_Query_cuda_support() { return isAware; }

int lentBuffers = 0;
// The label keeps its body from the gradient.
int countedIrecv(void *, int, MPI_Datatype, int, int, MPI_Comm,
                 MPI_Request *) asm("MPI_Irecv");
int countedIrecv(void *buffer, int count, MPI_Datatype type, int peer, int tag,
                 MPI_Comm comm, MPI_Request *request) {
  cudaPointerAttributes memory = {};
  cudaPointerGetAttributes(&memory, buffer);
  lentBuffers += peer != MPI_PROC_NULL && memory.type == cudaMemoryTypeManaged;
  return PMPI_Irecv(buffer, count, type, peer, tag, comm, request);
}

enum Kind : char { Device, Managed, Pinned };

static double *allocate(Kind kind, size_t count) {
  double *memory = nullptr;
  if (kind == Device && !isAware)
    cudaMalloc(&memory, count * sizeof(double));
  else if (kind != Pinned)
    cudaMallocManaged(&memory, count * sizeof(double));
  else
    cudaMallocHost(&memory, count * sizeof(double));
  return memory;
}
static void release(Kind kind, double *memory) {
  kind == Pinned ? cudaFreeHost(memory) : cudaFree(memory);
}

__global__ void bend(double *x) { x[threadIdx.x] += sin(x[threadIdx.x]) / 2; }

double bent(double *x, int which, Kind kind) {
  double *own = allocate(kind, cells);
  cudaMemcpy(own, x, cells * sizeof(double), cudaMemcpyDefault);
  bend<<<1, cells>>>(own);
  cudaDeviceSynchronize();
  pattern(own, which);
  bend<<<1, cells>>>(own);
  cudaMemcpy(x, own, cells * sizeof(double), cudaMemcpyDefault);
  release(kind, own);
  return 0;
}

// The caller's device memory, in a function that calls nothing of CUDA's.
void shift(double *x) {
  MPI_Sendrecv_replace(x, cells, MPI_DOUBLE, right, 0, left, 0, world,
                       MPI_STATUS_IGNORE);
}

// --- A plate whose rows are shared out ---------------------------------------

constexpr int width = 16, height = 48, steps = 40;

__global__ void diffuse(const double *u, double *next, double rate, int first) {
  int x = threadIdx.x, i = (first + blockIdx.x) * width + x;
  double around = u[i - width] + u[i + width] + u[i - x + (x + 1) % width] +
                  u[i - x + (x + width - 1) % width];
  next[i] = u[i] + rate * (1 + u[i] * u[i]) * (around - 4 * u[i]);
}

__global__ void energy(const double *u, double *sum) {
  double value = u[(1 + blockIdx.x) * width + threadIdx.x];
  atomicAdd(sum, value * value * value);
}

/// The first rank has the whole input, and the result.
double plate(const double *start, double rate, MPI_Comm comm, Kind kind) {
  int me = 0, count = 0;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &count);
  int rows = height / count, size = (rows + 2) * width;
  int above = me > 0 ? me - 1 : MPI_PROC_NULL,
      below = me + 1 < count ? me + 1 : MPI_PROC_NULL;
  double *u = allocate(kind, size), *next = allocate(kind, size),
         *own = allocate(kind, 1);
  cudaMemset(u, 0, size * sizeof(double));
  cudaMemset(next, 0, size * sizeof(double));
  cudaMemset(own, 0, sizeof(double));
  cudaDeviceSynchronize();
  MPI_Bcast(&rate, 1, MPI_DOUBLE, 0, comm);
  MPI_Scatter(start, rows * width, MPI_DOUBLE, u + width, rows * width,
              MPI_DOUBLE, 0, comm);
  for (int step = 0; step < steps; ++step) {
    MPI_Request requests[4];
    MPI_Irecv(u, width, MPI_DOUBLE, above, 0, comm, &requests[0]);
    MPI_Irecv(u + (rows + 1) * width, width, MPI_DOUBLE, below, 1, comm,
              &requests[1]);
    MPI_Isend(u + rows * width, width, MPI_DOUBLE, below, 0, comm,
              &requests[2]);
    MPI_Isend(u + width, width, MPI_DOUBLE, above, 1, comm, &requests[3]);
    diffuse<<<rows - 2, width>>>(u, next, rate, 2);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    diffuse<<<1, width>>>(u, next, rate, 1);
    diffuse<<<1, width>>>(u, next, rate, rows);
    cudaDeviceSynchronize();
    std::swap(u, next);
  }
  energy<<<rows, width>>>(u, own);
  cudaDeviceSynchronize();
  double sum = 0;
  MPI_Reduce(own, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, comm);
  for (double *memory : {u, next, own})
    release(kind, memory);
  return sum;
}

static void checkPlate() {
  constexpr double rate = 0.05, h = 1e-6;
  Reals start = drawn(width * height), alone;
  auto slopes = [&](MPI_Comm comm, Kind kind,
                    cudaError_t expected = cudaSuccess) {
    Reals all(start.size() + 1);
    auto [value, status] =
        clad::gradient(plate, "start, rate")
            .evaluate(start.data(), rate, comm, kind, all.data(), &all.back());
    require(status == expected, "plate", cudaGetErrorString(status));
    return all;
  };
  if (rank == 0) {
    alone = slopes(MPI_COMM_SELF, Device);
    Reals direction = drawn(alone.size());
    auto at = [&](double step) {
      Reals moved = start;
      for (size_t i = 0; i < moved.size(); ++i)
        moved[i] += step * direction[i];
      return plate(moved.data(), rate + step * direction.back(), MPI_COMM_SELF,
                   Managed);
    };
    require(std::abs((at(h) - at(-h)) / (2 * h) / dot(alone, direction) - 1) <
                1e-7,
            "plate", "the gradient is wrong");
  }

  // Each rank has another budget, and keeps other checkpoints.
  size_t state = (height / ranks + 2) * width * sizeof(double);
  for (auto [kind, budget] : {std::pair(Device, size_t{0}),
                              {Device, (12 + 5 * rank) * state},
                              {Managed, rank % 2 ? 0 : 14 * state}}) {
    clad::set_memory_budget(budget);
    lentBuffers = 0;
    Reals shared = slopes(world, kind);
    require(lentBuffers == (isAware ? steps : 0), "plate",
            "MPI got other memory");
    for (size_t i = 0; i < alone.size(); ++i)
      require(std::abs(shared[i] - alone[i]) <= 1e-11 * std::abs(alone[i]),
              "plate", "the gradient depends on the ranks");
  }

  // A rank that fails neither leaves the others waiting, nor goes unnoticed.
  // CHECK: there is no gradient: the memory budget of 8 bytes is too small
  if (ranks == 2) {
    clad::set_memory_budget(rank * sizeof(double));
    Reals spoilt =
        slopes(world, Device, rank ? cudaErrorMemoryAllocation : cudaSuccess);
    require(rank || std::isnan(spoilt.back()), "plate", "a failure was lost");
  }
  clad::set_memory_budget(0);
}

int main(int argc, char **argv) {
  World session(argc, argv);
  for (int which = 0; which < int(std::size(patternNames)); ++which) {
    auto primal = [&](Reals &x) {
      MPI_Barrier(world);
      return bent(x.data(), which, Managed);
    };
    for (Kind kind : {Device, Managed, Pinned}) {
      check(patternNames[which], cells, primal, [&](Reals &x, Reals &d_x) {
        MPI_Barrier(world);
        return clad::gradient(bent, "x")
            .evaluate(x.data(), which, kind, d_x.data())
            .value;
      });
      checkTangent(patternNames[which], cells, primal,
                   [&](Reals &x, Reals &d_x) {
                     MPI_Barrier(world);
                     return clad::jacobian_vector_product(bent, "x").execute(
                         x.data(), which, kind, d_x.data());
                   });
    }
  }
  check(
      "shift", cells, [](Reals &x) { return shift(x.data()), 0.; },
      [](Reals &x, Reals &d_x) {
        constexpr size_t bytes = cells * sizeof(double);
        double *values = allocate(Device, cells),
               *adjoints = allocate(Device, cells);
        cudaMemcpy(values, x.data(), bytes, cudaMemcpyDefault);
        cudaMemcpy(adjoints, d_x.data(), bytes, cudaMemcpyDefault);
        cudaDeviceSynchronize();
        clad::gradient<clad::opts::adjoint_only>(shift).execute(values,
                                                                adjoints);
        cudaMemcpy(x.data(), values, bytes, cudaMemcpyDefault);
        cudaMemcpy(d_x.data(), adjoints, bytes, cudaMemcpyDefault);
        return 0.;
      },
      /*restores=*/true);
  checkPlate();
}
