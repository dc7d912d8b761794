// Launches from several host threads at once, after a reset of the device, and
// with integer parameters selected.
//
// RUN: %cladxx -O2 -Xarch_host -O0 -pthread %s -o %t
// RUN: %run %t
//
// Without optimisation, too.
// RUN: %cladxx -pthread %s -o %t.debug
// RUN: %run %t.debug
#include "kernelcheck.h"
#include <thread>
using namespace gradcheck;

// The loop needs the tape, and the unlisted buffer a scratch adjoint.
__global__ void power(const double *x, double *scratch, double *y, int n) {
  double v = 1;
  for (int k = 0; k < n; ++k)
    v *= x[threadIdx.x];
  scratch[threadIdx.x] = v;
  __syncthreads();
  y[threadIdx.x] = scratch[1 - threadIdx.x];
}

__global__ void integers(const int *in, int *out, int factor) {
  out[threadIdx.x] = factor * in[threadIdx.x] + threadIdx.x;
}

struct Problem {
  Cells<> x{2, 0.5}, scratch{0, 0}, y{0, 0}, d_x{0, 0}, d_y{1, 3};

  void launch(cudaStream_t stream) {
    require(clad::gradient(power, "x, y")
                .execute_kernel(1, 2, 0, stream, x.get(), scratch.get(),
                                y.get(), 20, d_x.get(), d_y.get()));
  }
  void check() { d_x.expect("powers", {3 * 20 * 0x1p19, 20 * 0x1p-19}); }
};

static void fromThreads() {
  Problem problems[4];
  std::vector<std::thread> threads;
  problems[0].launch(nullptr);
  for (int i = 1; i < 4; ++i) {
    cudaStream_t stream;
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    threads.emplace_back(
        [&problems, i, stream] { problems[i].launch(stream); });
  }
  for (std::thread &thread : threads)
    thread.join();
  for (Problem &problem : problems)
    problem.check();
}

int main() {
  fromThreads();
  require(cudaDeviceReset());
  fromThreads();

  Cells<int> in{4, 5}, out{0, 0}, d_in{0, 0}, d_out{1, 2}, d_factor{0};
  require(clad::gradient(integers).execute_kernel(
      1, 2, in.get(), out.get(), 3, d_in.get(), d_out.get(), d_factor.get()));
  d_in.expect("integer inputs", {3, 6});
  d_factor.expect("an integer factor", {14});
}
