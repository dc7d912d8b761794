#include "measure.h"

#include "cuda_check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>

namespace bench {
namespace {

// Room for sums of tens of thousands of terms, taken in any order.
constexpr double kFloatTolerance = 1e-4, kDoubleTolerance = 1e-10;

// A run this slow varies little, and is repeated only a few times.
constexpr double kSlowMilliseconds = 400;
constexpr int kSlowRuns = 3;

// The contents of some buffers.
using Snapshot = std::vector<std::pair<const Buffer *, std::vector<double>>>;

Snapshot snapshot(const Memory &memory, std::initializer_list<Role> roles) {
  Snapshot contents;
  for (const Buffer &buffer : memory.buffers())
    if (std::find(roles.begin(), roles.end(), buffer.role) != roles.end())
      contents.emplace_back(&buffer, buffer.read());
  return contents;
}

void run_on_fresh_data(const Memory &memory, const Launch &launch,
                       const std::string &what) {
  for (const Buffer &buffer : memory.buffers())
    buffer.fill();
  cuda_check(launch(), what);
  cuda_check(cudaDeviceSynchronize(), what);
}

// In the maximum norm, so that one wrong element among millions shows.
double relative_error(const std::vector<double> &got,
                      const std::vector<double> &expected) {
  double error = 0, largest = std::numeric_limits<double>::min();
  for (size_t i = 0; i < got.size(); ++i) {
    double difference = std::fabs(got[i] - expected[i]);
    if (!std::isfinite(difference))
      return std::numeric_limits<double>::infinity();
    error = std::max(error, difference);
    largest = std::max(largest, std::fabs(expected[i]));
  }
  return error / largest;
}

class Event {
public:
  Event() { cuda_check(cudaEventCreate(&event_), "creating an event"); }
  Event(const Event &) = delete;
  Event &operator=(const Event &) = delete;
  ~Event() { cudaEventDestroy(event_); }

  void record() { cuda_check(cudaEventRecord(event_), "recording an event"); }
  double milliseconds_since(const Event &start) const {
    float elapsed = 0;
    cuda_check(cudaEventSynchronize(event_), "a timed run");
    cuda_check(cudaEventElapsedTime(&elapsed, start.event_, event_),
               "reading a time");
    return elapsed;
  }

private:
  cudaEvent_t event_ = nullptr;
};

double time_once(const Memory &memory, const Launch &launch) {
  // An adjoint consumes its seeds, and work on zeros can be faster.
  for (const Buffer &buffer : memory.buffers())
    if (buffer.role == Role::Seed)
      buffer.fill();
  // Start on an idle card, so that the host's share of a launch counts too.
  cuda_check(cudaDeviceSynchronize(), "refreshing the seeds");
  Event start, stop;
  start.record();
  cuda_check(launch(), "a timed run");
  stop.record();
  return stop.milliseconds_since(start);
}

double quantile(const std::vector<double> &sorted, double fraction) {
  double position = fraction * double(sorted.size() - 1);
  double below = sorted[size_t(position)],
         above = sorted[size_t(std::ceil(position))];
  return below + (above - below) * (position - std::floor(position));
}

Timing time_launch(const Memory &memory, const Launch &launch, int runs) {
  double warm_up = time_once(memory, launch);
  if (warm_up > kSlowMilliseconds)
    runs = std::min(runs, kSlowRuns);
  std::vector<double> times(runs);
  for (double &time : times)
    time = time_once(memory, launch);
  std::sort(times.begin(), times.end());
  return {quantile(times, 0.5), times.front(), times.back(),
          quantile(times, 0.75) - quantile(times, 0.25), runs};
}

// Returns whether a gradient leaves what is expected, and notes its error.
bool check(const Memory &memory, const Launch &launch, const std::string &what,
           std::initializer_list<const Snapshot *> expectations,
           Measurement &measurement, std::vector<std::string> &failures) {
  run_on_fresh_data(memory, launch, what);
  double worst = 0;
  bool right = true;
  for (const Snapshot *expectation : expectations)
    for (const auto &[buffer, expected] : *expectation) {
      double error = relative_error(buffer->read(), expected);
      worst = std::max(worst, error);
      if (error <= (buffer->is_float ? kFloatTolerance : kDoubleTolerance))
        continue;
      std::ostringstream message;
      message << what << ": " << buffer->name << " has a relative error of "
              << error;
      failures.push_back(message.str());
      right = false;
    }
  measurement.error = worst;
  return right;
}

void check_and_time(const Memory &memory, const Workload &workload, int runs,
                    Result &result) {
  for (const Buffer &buffer : memory.buffers())
    buffer.fill();
  Snapshot untouched = snapshot(memory, {Role::Output});
  run_on_fresh_data(memory, workload.primal, "primal");
  Snapshot outputs = snapshot(memory, {Role::Output});
  run_on_fresh_data(memory, workload.by_hand, "by_hand");
  Snapshot adjoints = snapshot(memory, {Role::InputAdjoint, Role::Seed});

  result.primal.timing = time_launch(memory, workload.primal, runs);
  result.by_hand.timing = time_launch(memory, workload.by_hand, runs);
  if (check(memory, workload.gradient, "gradient", {&adjoints, &outputs},
            result.gradient, result.failures))
    result.gradient.timing = time_launch(memory, workload.gradient, runs);
  if (check(memory, workload.adjoint_only, "adjoint_only",
            {&adjoints, &untouched}, result.adjoint_only, result.failures))
    result.adjoint_only.timing =
        time_launch(memory, workload.adjoint_only, runs);
}

} // namespace

Result measure(const std::string &name, Setup setup, bool tiny, int runs) {
  Result result;
  result.name = name;
  try {
    Memory memory;
    check_and_time(memory, setup(memory, tiny), runs, result);
  } catch (const std::runtime_error &error) {
    result.failures.emplace_back(error.what());
    // Otherwise the next workload would be blamed for this error.
    cudaGetLastError();
  }
  return result;
}

} // namespace bench
