//===- Trials.cuh - Finds the fastest way to run a gradient -----*- C++ -*-===//
//
// Which variant wins, and whether tables pay, depends on the card and the data.
// A gradient is called many times, so each of its first calls tries another
// way, timed by events. No call runs twice, and none waits.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_TRIALS_CUH
#define CLAD_RUNTIME_LAUNCH_TRIALS_CUH

#include "clad/Runtime/Launch/Allocations.cuh"

#include <array>
#include <cmath>
#include <vector>

namespace clad::detail {

/// One call. Ways are numbered from the one that is likeliest to win.
class trial {
public:
  /// Launches that have the same are alike.
  using likeness = std::array<long long, 6>;

  unsigned way = 0;

  trial() = default;
  trial(const trial &) = delete;
  trial &operator=(const trial &) = delete;
  ~trial() {
    if (!timed_)
      return;
    std::lock_guard<std::mutex> lock(mutex());
    timed_->state = has_ended_ ? run::ended : run::idle;
  }

  /// Chooses one of \p count ways. Without \p may_time, only from what is
  /// known.
  void begin(const likeness &kind, unsigned count, int device, double work,
             bool may_time, cudaStream_t stream) {
    static std::map<likeness, contest> contests;
    std::lock_guard<std::mutex> lock(mutex());
    contest &c = contests[kind];
    unsigned generation = 0;
    if (!c.is_settled && may_time &&
        device_generation(device, generation) == cudaSuccess) {
      if (std::exchange(c.generation, generation) != generation)
        c.runs.assign(count, {});
      timed_ = c.next();
    }
    way = timed_ ? timed_ - c.runs.data() : c.best;
    if (!timed_)
      return;
    timed_->work = work;
    timed_->state = run::started;
    for (cudaEvent_t &event : timed_->events)
      if (!event)
        cudaEventCreate(&event);
    cudaEventRecord(timed_->events[0], stream);
  }

  void end(cudaStream_t stream) {
    has_ended_ =
        timed_ && cudaEventRecord(timed_->events[1], stream) == cudaSuccess;
  }

private:
  /// The trials of one way.
  struct run {
    enum { idle, started, ended } state = idle;
    cudaEvent_t events[2] = {};
    unsigned count = 0;
    /// The least time for each unit of work.
    double work = 0, time = HUGE_VAL;
  };

  struct contest {
    std::vector<run> runs;
    unsigned best = 0, generation = 0;
    bool is_settled = false;

    void collect() {
      for (run &r : runs) {
        float milliseconds = 0;
        if (r.state != run::ended || cudaEventQuery(r.events[1]) != cudaSuccess)
          continue;
        if (cudaEventElapsedTime(&milliseconds, r.events[0], r.events[1]) ==
            cudaSuccess)
          r.time = std::min(r.time, milliseconds / r.work);
        r.state = run::idle;
      }
      // A later way must win by more than noise.
      constexpr double margin = 0.98;
      best = 0;
      for (unsigned i = 1; i < runs.size(); ++i)
        best = runs[i].time < margin * runs[best].time ? i : best;
    }

    /// A first run may be slow for other reasons, so one that comes near gets a
    /// second. The first call of all always does.
    run *next() {
      constexpr double near = 1.5;
      collect();
      bool waits = false;
      for (unsigned round : {0, 1}) {
        for (run &r : runs) {
          waits |= r.state != run::idle;
          if (r.state == run::idle && r.count == round &&
              (!round || &r == runs.data() ||
               r.time < near * runs[best].time)) {
            ++r.count;
            return &r;
          }
        }
      }
      is_settled = !waits;
      for (unsigned i = 0; i < runs.size() && is_settled; ++i)
        for (cudaEvent_t event : runs[i].events)
          cudaEventDestroy(event);
      return nullptr;
    }
  };

  static std::mutex &mutex() {
    static std::mutex one;
    return one;
  }

  run *timed_ = nullptr;
  bool has_ended_ = false;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_TRIALS_CUH
