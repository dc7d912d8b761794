// The time loop on a grid so small that launches are all its cost.
//
// Size: 64 x 64 doubles, 1000 steps.
#include "../workload.h"
#include "time_loop/burgers.cuh"

#include "clad/Differentiator/Differentiator.h"

#include <vector>

static bench::Workload setup(bench::Memory &memory, bool tiny) {
  const int n = tiny ? 8 : 64, steps = tiny ? 10 : 1000;
  std::vector<double> waves = time_loop::waves(n);
  auto u = memory.in_out_at("u", memory.upload(waves), waves.size(),
                            [](size_t, double) { return 1e-5; });
  auto *spare = memory.array<double>(waves.size());

  bench::Workload workload;
  workload.primal =
      bench::launch([=] { time_loop::advance(u.val, spare, n, steps); });
#ifndef BENCH_UPSTREAM_CLAD
  auto gradient = clad::gradient(time_loop::advance, "u");
  workload.gradient = [=] {
    return gradient.evaluate(u.val, spare, n, steps, u.adj).status;
  };
#endif
  return workload;
}

static const bench::Registration registration("small_grid", setup);
