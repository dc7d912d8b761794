// A rod is split over two devices, which exchange halos by peer copies. On a
// machine with one, both halves are on that.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %run %t
// RUN: %sim --devices 3 --leak-check %t
// RUN: %sim --devices 2 --no-peer-access --seed 3 %t
#include "kernelcheck.h"

#include <thread>

using gradcheck::require;

constexpr int n = 16;
constexpr size_t cell = sizeof(double), bytes = (n + 2) * cell;

__constant__ double damping;

__global__ void diffuse(const double *u, double *next, double rate) {
  unsigned i = threadIdx.x + 1;
  next[i] = damping * sin(u[i]) + rate * u[i - 1] * u[i + 1];
}

__global__ void multiply(double *own, const double *other) {
  own[threadIdx.x + 1] *= other[threadIdx.x + 1];
}

struct Place {
  int devices[2];
  bool arePeers;
};

double rod(const double *start, double rate, int steps, Place place) {
  const int *devices = place.devices;
  double *u[2], *next[2];
  cudaStream_t streams[2];
  for (int d = 0; d < 2; ++d) {
    cudaSetDevice(devices[d]);
    cudaStreamCreate(&streams[d]);
    cudaMalloc(&u[d], bytes);
    cudaMalloc(&next[d], bytes);
    cudaMemcpy(u[d] + 1, start + d * n, n * cell, cudaMemcpyHostToDevice);
    double own = 1 - d * rate;
    cudaMemcpyToSymbol(damping, &own, sizeof own);
  }
  for (int step = 0; step < steps; ++step) {
    for (int d = 0; d < 2; ++d)
      cudaMemcpyPeer(u[d], devices[d], u[1 - d] + n, devices[1 - d], cell);
    for (int d = 0; d < 2; ++d) {
      cudaSetDevice(devices[d]);
      cudaMemcpyPeerAsync(u[d] + n + 1, devices[d], u[1 - d] + 1,
                          devices[1 - d], cell, streams[d]);
      diffuse<<<1, n, 0, streams[d]>>>(u[d], next[d], rate);
    }
    for (int d = 0; d < 2; ++d) {
      cudaStreamSynchronize(streams[d]);
      std::swap(u[d], next[d]);
    }
  }
  if (place.arePeers)
    multiply<<<1, n>>>(u[1], u[0]);
  cudaDeviceSynchronize();
  double sum = 0, values[n];
  for (int d = 0; d < 2; ++d) {
    cudaMemcpy(values, u[d] + 1, sizeof values, cudaMemcpyDeviceToHost);
    for (double value : values)
      sum += value * value;
    cudaFree(u[d]);
    cudaFree(next[d]);
    cudaStreamDestroy(streams[d]);
  }
  return sum;
}

__global__ void sine(double *x) { *x = sin(*x); }

double twoSines(double x, cudaStream_t stream) {
  double *onDevice = nullptr, result = 0;
  cudaMallocAsync(&onDevice, cell, stream);
  cudaMemcpyAsync(onDevice, &x, cell, cudaMemcpyHostToDevice, stream);
  for (int i = 0; i < 2; ++i)
    sine<<<1, 1, 0, stream>>>(onDevice);
  cudaMemcpyAsync(&result, onDevice, cell, cudaMemcpyDeviceToHost, stream);
  cudaFreeAsync(onDevice, stream);
  cudaStreamSynchronize(stream);
  return result;
}

using Slopes = std::vector<double>;
constexpr int steps = 24;
constexpr double rate = 0.3;

static Slopes slopesAt(const std::vector<double> &start, Place place) {
  Slopes slopes(2 * n + 1);
  auto [value, status] = clad::gradient(rod, "start, rate")
                             .evaluate(start.data(), rate, steps, place,
                                       slopes.data(), &slopes.back());
  require(status);
  int device = -1;
  cudaGetDevice(&device);
  require(device == place.devices[1], "the call left another device current");
  return slopes;
}

static void requireClose(double found, double expected, double tolerance) {
  require(std::abs(found - expected) <= tolerance * std::abs(expected),
          "a slope is wrong");
}

int main() {
  int count = 0, arePeers = 0;
  cudaGetDeviceCount(&count);
  Place place = {{count - 1, count > 2}, true};
  if (count > 1) {
    cudaSetDevice(place.devices[1]);
    cudaDeviceCanAccessPeer(&arePeers, place.devices[1], place.devices[0]);
    place.arePeers = arePeers && cudaDeviceEnablePeerAccess(place.devices[0],
                                                            0) == cudaSuccess;
  }
  std::vector<double> start(2 * n);
  for (int i = 0; i < 2 * n; ++i)
    start[i] = 0.5 + 0.3 * std::sin(i);

  Slopes slopes = slopesAt(start, place);
  constexpr double h = 1e-6;
  requireClose(slopes.back(),
               (rod(start.data(), rate + h, steps, place) -
                rod(start.data(), rate - h, steps, place)) /
                   (2 * h),
               1e-6);
  for (int i : {0, n - 1, n, 2 * n - 1}) {
    std::vector<double> above = start, below = start;
    above[i] += h;
    below[i] -= h;
    requireClose(slopes[i],
                 (rod(above.data(), rate, steps, place) -
                  rod(below.data(), rate, steps, place)) /
                     (2 * h),
                 1e-5);
  }
  requireClose(clad::differentiate(rod, "rate")
                   .execute(start.data(), rate, steps, place),
               slopes.back(), 1e-12);

  clad::set_memory_budget(24 * bytes);
  Slopes checkpointed = slopesAt(start, place);
  for (size_t i = 0; i < slopes.size(); ++i)
    requireClose(checkpointed[i], slopes[i], 1e-12);
  clad::set_memory_budget(0);

  // Several threads at once, some of them on the same device.
  Slopes found[6];
  std::vector<std::thread> threads;
  for (Slopes &own : found)
    threads.emplace_back([&, device = int(&own - found) % count] {
      cudaStream_t stream = nullptr;
      require(cudaSetDevice(device));
      require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      own.resize(20);
      for (double &slope : own)
        require(
            clad::gradient(twoSines, "x").evaluate(1, stream, &slope).status);
      require(cudaStreamDestroy(stream));
    });
  for (std::thread &thread : threads)
    thread.join();
  for (const Slopes &own : found)
    for (double slope : own)
      requireClose(slope, std::cos(std::sin(1.)) * std::cos(1.), 1e-14);
}
