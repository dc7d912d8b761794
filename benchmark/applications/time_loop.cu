#include "../workload.h"
#include "time_loop/burgers.cuh"

#include "clad/Differentiator/Differentiator.h"

#include <vector>

// The whole run fits in 64 states: the field, its spare and its adjoint, and
// this many for the gradient's own use.
constexpr size_t kBudgetInStates = 61;

static bench::Workload setup(bench::Memory &memory, bool tiny) {
  const int n = tiny ? 12 : 2048, steps = tiny ? 100 : 10000;
  std::vector<double> waves = time_loop::waves(n);
  auto u = memory.in_out_at("u", memory.upload(waves), waves.size(),
                            [](size_t, double) { return 1e-5; });
  auto *spare = memory.array<double>(waves.size());

  bench::Workload workload;
  workload.primal =
      bench::launch([=] { time_loop::advance(u.val, spare, n, steps); });
#ifndef BENCH_UPSTREAM_CLAD
  const size_t budget = kBudgetInStates * waves.size() * sizeof(double);
  auto gradient = clad::gradient(time_loop::advance, "u");
  workload.gradient = [=] {
    clad::set_memory_budget(budget);
    cudaError_t status =
        gradient.evaluate(u.val, spare, n, steps, u.adj).status;
    clad::set_memory_budget(0);
    return status;
  };
#endif
  return workload;
}

static const bench::Registration registration("time_loop", setup);
