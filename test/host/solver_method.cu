// The gradient of a solver's method. Its object points at the caller's buffers,
// swaps them an odd number of times, and holds a differentiable member.
#include "gradcheck.h"

__global__ void allenCahn(double *next, const double *now, double mobility,
                          double dt, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  double u = now[i];
  double laplacian = now[max(i - 1, 0)] - 2 * u + now[min(i + 1, n - 1)];
  next[i] = u + dt * (mobility * laplacian + u - u * u * u);
}

__global__ void swapElements(double *a, double *b) {
  double first = a[threadIdx.x];
  a[threadIdx.x] = b[threadIdx.x];
  b[threadIdx.x] = first;
}

struct Solver {
  double *now, *next;
  double mobility;
  int n, stepsTaken;

  void step(double dt) {
    allenCahn<<<(n + 7) / 8, 8>>>(next, now, mobility, dt, n);
    std::swap(now, next);
    mobility *= 0.9;
    ++stepsTaken;
  }
  double run(double dt, int steps) {
    for (int i = 0; i < steps; ++i)
      step(dt);
    double ends[2];
    cudaMemcpy(&ends[0], now, sizeof(double), cudaMemcpyDeviceToHost);
    cudaMemcpy(&ends[1], now + n - 1, sizeof(double), cudaMemcpyDeviceToHost);
    return ends[0] * ends[1];
  }
};

int main() {
  const int n = 13, steps = 3;
  gradcheck::Case t("solver_method");
  auto now = t.device<double>("now", n);
  auto next = t.device<double>("next", n);
  Solver solver = {}, d_solver = {};
  t.adopt(gradcheck::Host, "mobility", &solver.mobility, &d_solver.mobility, 1,
          0.8, 1.2);
  auto dt = t.host<double>("dt", 1, 0.15, 0.2);
  auto start = [&] { solver = {now.val, next.val, solver.mobility, n, 0}; };
  auto primal = [&] {
    start();
    return solver.run(*dt.val, steps);
  };

#ifdef GRADCHECK_PRIMAL_ONLY
  return t.check(primal, [] {});
#else
  auto grad = GRADCHECK_GRADIENT(&Solver::run, "dt");
  return t.check(primal, [&] {
    start();
    // The adjoint's pointers match those that the object has before the call.
    // Its seeds are for the buffers that the members have at the end.
    swapElements<<<1, n>>>(now.adj, next.adj);
    d_solver = {now.adj, next.adj, d_solver.mobility, 0, 0};
    grad.execute(solver, *dt.val, steps, &d_solver, dt.adj);
    bool advances = gradcheck::currentCall.mode == gradcheck::Mode::Default;
    if (solver.stepsTaken != (advances ? steps : 0) ||
        solver.now != (advances ? next.val : now.val)) {
      std::printf("FAIL solver_method: the object is in the wrong state\n");
      std::exit(1);
    }
  });
#endif
}
