// Host threads call the same gradients at once, from their first use on, each
// on a stream of its own and on every device in turn.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -pthread -o %t
// RUN: %run %t
// RUN: %sim --devices 3 --seed 1 %t
#include "kernelcheck.h"
#include <thread>
using namespace gradcheck;

constexpr int N = 96;

// It needs the tape, a scratch adjoint and a sum. y = s x^(2^times).
__global__ void power(const double *x, double s, int times, double *scratch,
                      double *y) {
  double v = x[threadIdx.x];
  for (int i = 0; i < times; ++i)
    scratch[threadIdx.x] = v *= v;
  __syncthreads();
  y[N - 1 - threadIdx.x] = s * scratch[N - 1 - threadIdx.x];
}

double on_host(double x, int times) {
  for (int i = 0; i < times; ++i)
    x *= x;
  return x;
}

void work(int number, int devices) {
  static auto kernel = clad::gradient(power, "x, s, y");
  static auto function = clad::gradient(on_host, "x");
  for (int round = 0; round < 3; ++round) {
    require(cudaSetDevice((number + round) % devices));
    int times = 1 + (number + round) % 4;
    double base = 1 + number / 8., value = on_host(base, times);
    double slope = (1 << times) * value / base;
    cudaStream_t stream;
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    Cells<> x(N, base), scratch(N, 0), y(N, 0), d_x(N, 0), d_y(N, 1), d_s{0};
    require(kernel.execute_kernel(1, N, 0, stream, x.get(), 3, times,
                                  scratch.get(), y.get(), d_x.get(), d_s.get(),
                                  d_y.get()));
    double d_base = 0;
    function.execute(base, times, &d_base);
    require(std::fabs(d_base - slope) < 1e-13 * slope, "the host's slope");
    require(cudaStreamSynchronize(stream));
    d_x.expect("d_x", std::vector<double>(N, 3 * slope));
    d_s.expect("d_s", {N * value});
    require(cudaStreamDestroy(stream));
  }
}

int main() {
  int devices = 0;
  require(cudaGetDeviceCount(&devices));
  std::vector<std::thread> threads(6);
  for (size_t i = 0; i < threads.size(); ++i)
    threads[i] = std::thread(work, i, devices);
  for (std::thread &thread : threads)
    thread.join();
}
