// NCCL, with one thread that drives all devices, and with a process for each.
//
// REQUIRES: mpi, nccl
// RUN: %cladxx -O2 -Xarch_host -O0 %mpi_include %s -o %t %mpi_link %nccl_flags
// RUN: %mpirun -n 1 %run %t
// RUN: %mpirun -n 1 %sim --devices 3 --no-peer-access --leak-check %t
// RUN: %mpirun -n 2 %sim %t
#include "Inputs/ranks.h"

#include <nccl.h>

constexpr int cells = 32, most = 3;
constexpr size_t bytes = cells * sizeof(double);

/// The ranks of NCCL's that this process drives, one on each of its devices.
struct Team {
  int own, first, size;
  ncclComm_t comms[most];
};

__global__ void bend(double *x) {
  double value = x[threadIdx.x];
  x[threadIdx.x] = value + 0.05 * sin(value);
}

static void communicate(double *x, int which, int me, int size, ncclComm_t comm,
                        cudaStream_t s) {
  int last = size - 1;
  switch (which) {
  case 0:
    ncclSend(x + 2, 2, ncclDouble, (me + 1) % size, comm, s);
    ncclRecv(x, 2, ncclDouble, (me + last) % size, comm, s);
    ncclSend(x + 3, 16, ncclChar, (me + 1) % size, comm, s);
    ncclRecv(x + 20, 16, ncclChar, (me + last) % size, comm, s);
    break;
  case 1:
    ncclAllReduce(x, x, 3, ncclDouble, ncclSum, comm, s);
    ncclAllReduce(x + 3, x + 20, 2, ncclDouble, ncclAvg, comm, s);
    ncclBroadcast(x + 6, x + 24, 3, ncclDouble, last, comm, s);
    ncclBcast(x + 10, 2, ncclDouble, 0, comm, s);
    break;
  case 2:
    ncclAllReduce(x + 12, x + 12, 3, ncclDouble, ncclMax, comm, s);
    ncclReduce(x + 4, x + 22, 2, ncclDouble, ncclProd, last, comm, s);
    ncclReduce(x + 6, x + 6, 2, ncclDouble, ncclAvg, 0, comm, s);
    break;
  default:
    ncclAllGather(x, x + 16, 2, ncclDouble, comm, s);
    ncclReduceScatter(x + 4, x + 26, 2, ncclDouble, ncclMin, comm, s);
  }
}

double run(double *x, int which, int steps, const Team &team) {
  double *own[most];
  cudaStream_t streams[most];
  for (int d = 0; d < team.own; ++d) {
    cudaSetDevice(d);
    cudaStreamCreateWithFlags(&streams[d], cudaStreamNonBlocking);
    cudaMalloc(&own[d], bytes);
    cudaMemcpyAsync(own[d], x + d * cells, bytes, cudaMemcpyDefault,
                    streams[d]);
  }
  for (int step = 0; step < steps; ++step) {
    ncclGroupStart();
    for (int d = 0; d < team.own; ++d)
      communicate(own[d], which, team.first + d, team.size, team.comms[d],
                  streams[d]);
    ncclGroupEnd();
    for (int d = 0; d < team.own; ++d) {
      cudaSetDevice(d);
      bend<<<1, cells, 0, streams[d]>>>(own[d]);
    }
    if (team.own == 1)
      ncclAllReduce(own[0] + 30, own[0] + 28, 2, ncclDouble, ncclAvg,
                    team.comms[0], streams[0]);
  }
  for (int d = 0; d < team.own; ++d) {
    cudaMemcpyAsync(x + d * cells, own[d], bytes, cudaMemcpyDefault,
                    streams[d]);
    cudaStreamSynchronize(streams[d]);
    cudaFree(own[d]);
    cudaStreamDestroy(streams[d]);
  }
  return 0;
}

// The communicator ends before the reverse sweep, and the reals are floats.
float alone(float x) {
  ncclComm_t comm;
  float *pair, result = 0;
  cudaSetDevice(0);
  ncclCommInitAll(&comm, 1, nullptr);
  cudaMalloc(&pair, 2 * sizeof x);
  cudaMemcpy(pair, &x, sizeof x, cudaMemcpyDefault);
  ncclAllReduce(pair, pair + 1, 1, ncclFloat, ncclSum, comm, nullptr);
  cudaMemcpy(&result, pair + 1, sizeof x, cudaMemcpyDefault);
  ncclCommDestroy(comm);
  cudaFree(pair);
  return result * x;
}

int main(int argc, char **argv) {
  World session(argc, argv);
  Team team = {1, rank, ranks, {}};
  if (ranks == 1) {
    cudaGetDeviceCount(&team.own);
    team.size = team.own = std::min(team.own, most);
    ncclCommInitAll(team.comms, team.own, nullptr);
  } else {
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    ncclCommInitRank(team.comms, ranks, id, rank);
  }

  for (int which = 0; which < 4; ++which) {
    for (int steps : {1, which == 0 || which == 3 ? 20 : 3}) {
      // Too little for all the steps, and another amount on each rank.
      clad::set_memory_budget((8 + 3 * rank) * team.own * bytes);
      check(
          "nccl", team.own * cells,
          [&](Reals &x) { return run(x.data(), which, steps, team); },
          [&](Reals &x, Reals &d_x) {
            auto [value, status] = clad::gradient(run, "x").evaluate(
                x.data(), which, steps, team, d_x.data());
            require(status == cudaSuccess, "nccl", cudaGetErrorString(status));
            return value;
          });
      checkTangent(
          "nccl", team.own * cells,
          [&](Reals &x) { return run(x.data(), which, steps, team); },
          [&](Reals &x, Reals &d_x) {
            return clad::jacobian_vector_product(run, "x").execute(
                x.data(), which, steps, team, d_x.data());
          });
    }
  }
  for (int d = 0; d < team.own; ++d)
    ncclCommDestroy(team.comms[d]);

  float slope = 0;
  clad::gradient(alone).execute(3, &slope);
  require(slope == 6, "alone", "the gradient is wrong");
}
