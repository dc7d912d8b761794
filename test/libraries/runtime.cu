// Pitched memory in three dimensions, and graphs that the function captures.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
#include "programcheck.h"

__global__ void bend(cudaPitchedPtr box) {
  char *row =
      (char *)box.ptr + (blockIdx.x * box.ysize + threadIdx.y) * box.pitch;
  ((double *)row)[threadIdx.x] = sin(((double *)row)[threadIdx.x]);
}

void pitched(double *x, double *y) {
  cudaExtent extent = make_cudaExtent(4 * sizeof(double), 3, 2);
  cudaPitchedPtr box;
  cudaMalloc3D(&box, extent);
  cudaMemset3D(box, 0, extent);
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(x, extent.width, 4, 3);
  copy.dstPtr = box;
  copy.dstPos = make_cudaPos(sizeof(double), 1, 0);
  copy.extent = make_cudaExtent(3 * sizeof(double), 2, 2);
  copy.kind = cudaMemcpyDeviceToDevice;
  cudaMemcpy3D(&copy);
  bend<<<2, dim3(4, 3)>>>(box);
  copy = {nullptr, {},
          box,     nullptr,
          {},      make_cudaPitchedPtr(y, extent.width, 4, 3),
          extent,  cudaMemcpyDeviceToDevice};
  cudaMemcpy3D(&copy);
  cudaFree(box.ptr);
}

__global__ void advance(const double *x, double *y, double step) {
  y[threadIdx.x] = x[threadIdx.x] + step * sin(x[(threadIdx.x + 1) % 24]);
}

void captured(double *x, double *y) {
  double step;
  cudaMemcpy(&step, y, sizeof step, cudaMemcpyDeviceToHost);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  advance<<<1, 24, 0, stream>>>(x, y, 0.3 * step);
  cudaMemcpyAsync(x, y, 24 * sizeof(double), cudaMemcpyDeviceToDevice, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&ready, graph);
  for (int i = 0; i < 5; ++i)
    cudaGraphLaunch(ready, stream);
  cudaStreamSynchronize(stream);
  cudaGraphExecDestroy(ready), cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
}

int main() {
  CHECK_PROGRAM(24, pitched);
  CHECK_PROGRAM(24, captured);
}
