// A gradient can be captured into a graph, even on its first call, and each
// replay adds the gradient once.
//
// The simulator has no graphs.
// REQUIRES: gpu
// RUN: %cladxx -O2 %s -o %t
// RUN: %run %t
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int N = 64;

__global__ void square_up(const double *x, double *y) {
  double v = x[threadIdx.x];
  while (v < 100)
    v *= v;
  y[threadIdx.x] += v;
}

int main() {
  Cells<> x(N, 2), y(N, 0), d_x(N, 0), d_y(N, 1);
  auto gradient = clad::gradient(square_up);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  auto launch = [&] {
    require(gradient.execute_kernel(1, N, 0, stream, x.get(), y.get(),
                                    d_x.get(), d_y.get()));
  };
  require(cudaStreamCreate(&stream));
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch();
  require(cudaStreamEndCapture(stream, &graph));
  d_x.expect("capturing runs nothing", std::vector<double>(N, 0));

  require(cudaGraphInstantiate(&replay, graph, 0));
  require(cudaGraphLaunch(replay, stream));
  launch();
  require(cudaGraphLaunch(replay, stream));
  d_x.expect("two replays and a call", std::vector<double>(N, 3 * 1024));
}
