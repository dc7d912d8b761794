// What a file in kernels/ provides: one problem, and four ways to run it.
#pragma once

#include "device_memory.h"

#include <cuda_runtime.h>
#include <functional>
#include <map>
#include <string>

namespace bench {

// Queues work on the default stream.
using Launch = std::function<cudaError_t()>;

struct Workload {
  Launch primal, gradient, adjoint_only, by_hand;
};

// `tiny` asks for a size that clad-sim finishes in moments.
using Setup = Workload (*)(Memory &memory, bool tiny);

inline std::map<std::string, Setup> &workloads() {
  static std::map<std::string, Setup> by_name;
  return by_name;
}

// A static object of this type adds a workload to the program.
struct Registration {
  Registration(const char *name, Setup setup) { workloads()[name] = setup; }
};

// The launch of a gradient, given the arguments of its execute_kernel.
template <class Gradient, class... Args>
Launch launch_gradient(Gradient gradient, Args... args) {
  return [=]() mutable { return gradient.execute_kernel(args...); };
}

// The launch of code that leaves its status in cudaGetLastError.
template <class Body> Launch launch(Body body) {
  return [=] {
    body();
    return cudaGetLastError();
  };
}

} // namespace bench
