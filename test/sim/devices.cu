// Several devices, and graphs.
//
// RUN: %cudaxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %sim --devices 2 --leak-check %t
// DEFINE: %{fault} = not %sim --devices 2 %t
// DEFINE: %{check} = 2>&1 | FileCheck %s --check-prefix
#include "expect.h"

#include <cstring>

__device__ int counter = 5;

__global__ void add(int *cell, int term) { *cell += term; }
__global__ void count() { ++counter; }

int *cell_on(int device) {
  int *cell = nullptr;
  OK(cudaSetDevice(device));
  OK(cudaMalloc(&cell, sizeof(int)));
  OK(cudaMemset(cell, 0, sizeof(int)));
  return cell;
}

int value_of(const int *cell) {
  int value = 0;
  OK(cudaMemcpy(&value, cell, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

void devices() {
  int *first = cell_on(0), *second = cell_on(1), found = 0;
  cudaPointerAttributes attributes = {};
  OK(cudaPointerGetAttributes(&attributes, second));
  EXPECT(attributes.device == 1);

  add<<<1, 1>>>(second, 3);
  count<<<1, 1>>>();
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreate(&stream));
  OK(cudaSetDevice(0));
  OK(cudaMemcpyPeer(first, 0, second, 1, sizeof(int)));
  EXPECT(value_of(first) == 3);
  OK(cudaMemcpyFromSymbol(&found, counter, sizeof found));
  EXPECT(found == 5);
  add<<<1, 1, 0, stream>>>(first, 1);
  EXPECT(cudaGetLastError() == cudaErrorInvalidResourceHandle);

  OK(cudaDeviceEnablePeerAccess(1, 0));
  RUN(add, 1, 1, second, 4);
  EXPECT(value_of(second) == 7);
  OK(cudaFree(first));
  OK(cudaFree(second));
}

void graphs() {
  int *cell = cell_on(0), *scratch = nullptr;
  cudaStream_t origin = nullptr, branch = nullptr;
  cudaEvent_t event = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  OK(cudaStreamCreate(&origin));
  OK(cudaStreamCreate(&branch));
  OK(cudaEventCreate(&event));
  auto order = [&](cudaStream_t earlier, cudaStream_t later) {
    OK(cudaEventRecord(event, earlier));
    OK(cudaStreamWaitEvent(later, event));
  };

  OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&scratch, sizeof(int), origin));
  OK(cudaMemcpyAsync(scratch, cell, sizeof(int), cudaMemcpyDefault, origin));
  order(origin, branch);
  add<<<1, 1, 0, branch>>>(scratch, 2);
  order(branch, origin);
  OK(cudaMemcpyAsync(cell, scratch, sizeof(int), cudaMemcpyDefault, origin));
  OK(cudaFreeAsync(scratch, origin));
  OK(cudaStreamEndCapture(origin, &graph));
  OK(cudaGraphInstantiate(&instance, graph));
  OK(cudaGraphDestroy(graph));
  EXPECT(value_of(cell) == 0);
  OK(cudaGraphLaunch(instance, origin));
  OK(cudaGraphLaunch(instance, origin));
  EXPECT(value_of(cell) == 4);
  OK(cudaGraphExecDestroy(instance));

  auto spoils = [&](auto call, cudaError_t error) {
    OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    EXPECT(call() == error);
    EXPECT(cudaStreamEndCapture(origin, &graph) ==
           cudaErrorStreamCaptureInvalidated);
  };
  spoils([&] { return cudaStreamSynchronize(origin); },
         cudaErrorStreamCaptureUnsupported);
  spoils(cudaDeviceSynchronize, cudaErrorStreamCaptureUnsupported);
  spoils([&] { return cudaMalloc(&scratch, 4); },
         cudaErrorStreamCaptureUnsupported);
  spoils([&] { return cudaMemset(cell, 0, 4); },
         cudaErrorStreamCaptureImplicit);
  OK(cudaEventRecord(event, branch));
  spoils([&] { return cudaStreamWaitEvent(origin, event); },
         cudaErrorStreamCaptureIsolation);

  OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeRelaxed));
  OK(cudaMalloc(&scratch, 4));
  order(origin, branch);
  add<<<1, 1, 0, branch>>>(cell, 1);
  EXPECT(cudaStreamEndCapture(origin, &graph) ==
         cudaErrorStreamCaptureUnjoined);
  OK(cudaFree(scratch));
  OK(cudaFree(cell));
}

int main(int argc, char **argv) {
  if (argc == 1) {
    devices();
    graphs();
    return 0;
  }
  int *first = cell_on(0), *second = cell_on(1);
  // RUN: %{fault} peer %{check} PEER
  // PEER: error: access to another device's memory in kernel 'add(int*, int)'
  // PEER: on device 1, which has no peer access to it on device 0
  if (!std::strcmp(argv[1], "peer"))
    add<<<1, 1>>>(first, 1);
  // RUN: not %sim --devices 2 --no-concurrent-managed-access %t managed %{check} MANAGED
  // MANAGED: error: host access to managed memory while a kernel may be running
  // MANAGED: without waiting for kernel 'add(int*, int)'
  if (!std::strcmp(argv[1], "managed")) {
    int *unused = zeroed<int>(1);
    add<<<1, 1>>>(second, 1);
    return *unused;
  }
  // RUN: %{fault} race %{check} RACE
  // RACE: by cudaMemcpyPeerAsync on the default stream of device 1
  // RACE: by cudaMemset on the default stream of device 0
  cudaMemcpyPeerAsync(second, 1, first, 0, sizeof(int));
}
