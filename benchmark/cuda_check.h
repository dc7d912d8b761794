// Turns a CUDA error into an exception, so that it fails one workload only.
#pragma once

#include <cuda_runtime.h>
#include <stdexcept>
#include <string>

namespace bench {

inline void cuda_check(cudaError_t status, const std::string &what) {
  if (status != cudaSuccess)
    throw std::runtime_error(what + ": " + cudaGetErrorString(status));
}

} // namespace bench
