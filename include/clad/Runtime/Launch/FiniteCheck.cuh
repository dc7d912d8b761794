//===- FiniteCheck.cuh - Reads what -fcheck-finite has found ----*- C++ -*-===//

#ifndef CLAD_RUNTIME_LAUNCH_FINITECHECK_CUH
#define CLAD_RUNTIME_LAUNCH_FINITECHECK_CUH

#include "clad/Runtime/Device/Finite.cuh"

#include <cuda_runtime.h>
#include <string>

namespace clad::detail {

class finite_check {
public:
  explicit finite_check(cudaStream_t stream) : stream_(stream) {}
  finite_check(const finite_check &) = delete;
  finite_check &operator=(const finite_check &) = delete;
  ~finite_check() {
    if (first_)
      cudaFreeAsync(first_, stream_);
  }

  cudaError_t start(launch_context &context) {
    CLAD_DETAIL_TRY(cudaMallocAsync(&first_, sizeof *first_, stream_));
    context.nonfinite = first_;
    return cudaMemsetAsync(first_, 0, sizeof *first_, stream_);
  }

  /// Waits for the launch, if it was checked, and describes any finding.
  cudaError_t finish(std::string &finding) const {
    if (!first_)
      return cudaSuccess;
    first_nonfinite found = {};
    CLAD_DETAIL_TRY(cudaMemcpyAsync(&found, first_, sizeof found,
                                    cudaMemcpyDeviceToHost, stream_));
    CLAD_DETAIL_TRY(cudaStreamSynchronize(stream_));
    auto text = [](uint3 at) {
      return "(" + std::to_string(at.x) + "," + std::to_string(at.y) + "," +
             std::to_string(at.z) + ")";
    };
    if (found.is_taken)
      finding = fault_of(found.value) + std::string(" enters an adjoint ") +
                found.where + ", in thread " + text(found.thread) +
                " of block " + text(found.block);
    return cudaSuccess;
  }

private:
  cudaStream_t stream_;
  first_nonfinite *first_ = nullptr;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_FINITECHECK_CUH
