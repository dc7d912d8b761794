// A gradient can be captured into a graph, even on its first call, and each
// replay adds the gradient once: with a tape, a scratch adjoint or exact sums.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int N = 64;

// 2 becomes 256, with the slope 1024.
__global__ void square_up(const double *x, double *scratch, double *y) {
  double v = x[threadIdx.x / 2];
  while (v < 100) {
    __syncthreads();
    scratch[threadIdx.x] = v *= v;
  }
  __syncthreads();
  y[threadIdx.x] += scratch[N - 1 - threadIdx.x];
}

template <class Gradient> void capture(Gradient gradient, cudaStream_t stream) {
  Cells<> x(N / 2, 2), scratch(N, 0), y(N, 0), d_x(N / 2, 0), d_y(N, 1);
  auto launch = [&] {
    require(gradient.execute_kernel(1, N, 0, stream, x.get(), scratch.get(),
                                    y.get(), d_x.get(), d_y.get()));
  };
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch();
  require(cudaStreamEndCapture(stream, &graph));
  d_x.expect("capturing runs nothing", std::vector<double>(N / 2, 0));

  require(cudaGraphInstantiate(&replay, graph, 0));
  require(cudaGraphLaunch(replay, stream));
  launch();
  require(cudaGraphLaunch(replay, stream));
  d_x.expect("two replays and a call", std::vector<double>(N / 2, 6 * 1024));
  y.expect("their values", std::vector<double>(N, 3 * 256));
}

int main() {
  cudaStream_t stream;
  require(cudaStreamCreate(&stream));
  capture(clad::gradient(square_up, "x, y"), cudaStreamPerThread);
  capture(clad::gradient(square_up, "x, y"), stream);
  capture(clad::gradient<clad::opts::deterministic>(square_up, "x, y"), stream);
}
