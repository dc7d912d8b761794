// Owners that come second need memory. Without it, and in a graph, another
// kernel runs.
//
// RUN: %quickxx %s -o %t -fplugin-arg-clad--fassume-large
// RUN: %run %t
// RUN: %run %t graph
// RUN: %sim --stats %t 2>&1 | FileCheck %s
// CHECK: stats for {{.*}}layer_grad_0_1_2_large(
//
// RUN: %sim --stats --fail-alloc 7 %t 2>&1 | not grep layer_grad_0_1_2_large
// RUN: %sim --fail-alloc 7 %t
// RUN: %sim --stats %t graph 2>&1 | not grep layer_grad_0_1_2_large
#include "kernelcheck.h"
using namespace gradcheck;

__global__ void layer(const float *x, const float *w, float *y, int n,
                      int depth) {
  int row = blockIdx.y * blockDim.y + threadIdx.y,
      column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < depth; ++k)
    sum += x[row * depth + k] * w[k * n + column];
  y[row * n + column] = sum * sum;
}

int main(int argc, char **) {
  const int m = 8, n = 32, depth = 5;
  Cells<float> x(m * depth, 1), w(depth * n, 2), y(m * n, 0), d_x(m * depth, 0),
      d_w(depth * n, 0), d_y(m * n, 1);
  cudaStream_t stream;
  require(cudaStreamCreate(&stream));
  if (argc > 1)
    require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  require(clad::gradient(layer, "x, w, y")
              .execute_kernel(dim3(2, 2), dim3(16, 4), 0, stream, x.get(),
                              w.get(), y.get(), n, depth, d_x.get(), d_w.get(),
                              d_y.get()));
  if (argc > 1) {
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    require(cudaStreamEndCapture(stream, &graph));
    require(cudaGraphInstantiate(&instance, graph));
    require(cudaGraphLaunch(instance, stream));
  }
  require(cudaStreamSynchronize(stream));
  require(cudaGetLastError());
  const float bySum = 4 * depth;
  d_x.expect("the inputs", std::vector<float>(m * depth, bySum * 2 * n));
  d_w.expect("the weights", std::vector<float>(depth * n, bySum * m));
}
