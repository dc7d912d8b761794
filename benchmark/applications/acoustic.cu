// Size: 256^3 floats, 600 steps and about 3800 receivers. Differentiate the
// traces with respect to the speed, in the memory that the hand-written adjoint
// takes.
#include "../workload.h"
#include "acoustic/by_hand.cuh"

#include "clad/Differentiator/Differentiator.h"

#include <vector>

using namespace acoustic;

static std::vector<float> sponge_of(int n, int depth) {
  std::vector<float> kept;
  for (int i = 0; i < n * n * n; ++i) {
    int inside = depth;
    for (int place : {i % n, i / n % n, i / n / n})
      inside = std::min({inside, place, n - 1 - place});
    kept.push_back(
        std::exp(-2e-4f * float((depth - inside) * (depth - inside))));
  }
  return kept;
}

static bench::Workload setup(bench::Memory &memory, bool tiny) {
  const int n = tiny ? 12 : 256, steps = tiny ? 8 : 600,
            segment = tiny ? 3 : 35;
  std::vector<int> places;
  for (int y = kReach + 2; y < n - kReach - 1; y += 4)
    for (int x = kReach + 1; x < n - kReach; x += tiny ? 1 : 4)
      places.push_back((n / 3 * n + y) * n + x);
  const Survey survey = {n,
                         steps,
                         (n / 2 * n + n / 2) * n + n / 2,
                         int(places.size()),
                         memory.upload(places),
                         memory.upload(sponge_of(n, tiny ? 6 : 24))};
  auto speed = memory.input<float>("speed", survey.cells(), 0.12, 0.13);
  auto traces = memory.output<float>("traces", size_t(steps) * places.size());
  const size_t budget =
      AdjointByHand::fields(steps, segment) * survey.cells() * sizeof(float);
  const AdjointByHand by_hand(survey, segment,
                              static_cast<float *>(memory.workspace(budget)));

  bench::Workload workload;
  workload.primal =
      bench::launch([=] { simulate(traces.val, speed.val, survey); });
  workload.by_hand = bench::launch(
      [=] { by_hand.run(traces.val, speed.val, traces.adj, speed.adj); });
#ifndef BENCH_UPSTREAM_CLAD
  auto gradient = clad::gradient(simulate, "traces, speed");
  workload.gradient = [=] {
    // The function's own two fields count too.
    clad::set_memory_budget(budget - 2 * survey.cells() * sizeof(float));
    cudaError_t status =
        gradient.evaluate(traces.val, speed.val, survey, traces.adj, speed.adj)
            .status;
    clad::set_memory_budget(0);
    return status;
  };
#endif
  return workload;
}

static const bench::Registration registration("acoustic", setup);
