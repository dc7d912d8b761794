// From the second call on, small launches are reversed as graphs. On a device
// with room for few checkpoints, a long loop keeps some in the host's memory.
//
// RUN: %sim --memory 600K --leak-check %t.tuned full
#include "kernelcheck.h"
using namespace gradcheck;

constexpr int n = 1 << 13, used = 8, apart = n / used;

// Few threads keep the simulator quick.
__global__ void mix(const double *u, double *next, double rate) {
  int i = threadIdx.x * apart + apart - 1,
      j = (threadIdx.x + 1) % used * apart + apart - 1;
  next[i] = u[i] + rate * u[i] * (u[j] - u[i]);
}

void simulate(double *u, double *next, double rate, int steps) {
  for (int step = 0; step < steps; ++step) {
    mix<<<1, used>>>(u, next, rate);
    std::swap(u, next);
  }
}

int main(int count, char **) {
  bool is_full = count > 1;
  int steps = is_full ? 1600 : 300;
  std::size_t on_host = 0;
  if (is_full)
    clad::set_report_callback(
        [&](const clad::report &given) { on_host = given.bytes_on_host; });
  Cells<> u(n, 0), next(n, 0), d_u(n, 0);
  for (int call = 0; call < (is_full ? 1 : 4); ++call) {
    // The last call has the same addresses as the others, but another argument.
    double rate = call == 3 ? 0.002 : 0.001;
    std::vector<std::array<double, used>> states(steps + 1);
    std::array<double, used> adjoint = {1, 2, 3};
    std::vector<double> first(n), expected(n);
    for (int i = 0; i < used; ++i) {
      first[i * apart + apart - 1] = states[0][i] = 1 + 0.1 * i * (call + 1);
      expected[i * apart + apart - 1] = adjoint[i];
    }
    require(cudaMemcpy(u.get(), first.data(), n * sizeof(double),
                       cudaMemcpyDefault));
    require(cudaMemcpy(d_u.get(), expected.data(), n * sizeof(double),
                       cudaMemcpyDefault));
    require(clad::gradient(simulate, "u")
                .evaluate(u.get(), next.get(), rate, steps, d_u.get())
                .status);

    for (int step = 0; step < steps; ++step)
      for (int i = 0; i < used; ++i) {
        const auto &old = states[step];
        states[step + 1][i] =
            old[i] + rate * old[i] * (old[(i + 1) % used] - old[i]);
      }
    for (int step = steps; step-- > 0;) {
      const auto later = adjoint, old = states[step];
      for (int i = 0; i < used; ++i) {
        adjoint[i] += later[i] * rate * (old[(i + 1) % used] - 2 * old[i]);
        adjoint[(i + 1) % used] += later[i] * rate * old[i];
      }
    }
    for (int i = 0; i < used; ++i)
      expected[i * apart + apart - 1] = adjoint[i];
    d_u.expect("the adjoint", expected, 1e-10);
  }
  require(!is_full || on_host > 0, "checkpoints on the host");
}
