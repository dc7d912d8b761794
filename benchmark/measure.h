// Checks a workload's gradients, and times whatever is right.
#pragma once

#include "workload.h"

#include <optional>
#include <string>
#include <vector>

namespace bench {

// In milliseconds.
struct Timing {
  double median, min, max;
  double spread; // The interquartile range.
  int runs;
};

struct Measurement {
  // The largest error in any buffer, relative to that buffer's largest value.
  std::optional<double> error;
  // Absent if the check failed.
  std::optional<Timing> timing;
};

struct Result {
  std::string name;
  Measurement primal, by_hand, gradient, adjoint_only;
  std::vector<std::string> failures;
};

Result measure(const std::string &name, Setup setup, bool tiny, int runs);

} // namespace bench
