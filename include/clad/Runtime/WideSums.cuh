//===- WideSums.cuh - Sums in float for 16-bit adjoints ---------*- C++ -*-===//
//
// A sum of 16 bits stops growing after some hundreds of terms. So a kernel adds
// to zeroed floats, one for each cell of the adjoint's allocation, and a second
// kernel adds those to the adjoint. See lib/Transforms/NarrowReals.h.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_WIDESUMS_CUH
#define CLAD_RUNTIME_WIDESUMS_CUH

#include "clad/Runtime/LaunchCheck.cuh"
#include "clad/Runtime/Narrow.cuh"

namespace clad::detail {

/// Touches only the cells that got something, as the allocation may hold more
/// than the adjoint.
template <class = void>
__global__ void fold_wide_sums(void *adjoint, const float *sums,
                               std::size_t count, bool is_bfloat16) {
  std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count || sums[i] == 0)
    return;
  auto add = [&](auto *cells) { cells[i] = cells[i] + sums[i]; };
  if (is_bfloat16)
    add(static_cast<bfloat16 *>(adjoint));
  else
    add(static_cast<half *>(adjoint));
}

class wide_sums {
public:
  explicit wide_sums(cudaStream_t stream) : stream_(stream) {}
  wide_sums(const wide_sums &) = delete;
  wide_sums &operator=(const wide_sums &) = delete;
  ~wide_sums() {
    for (const twin &t : twins_)
      cudaFreeAsync(t.sums, stream_);
  }

  /// The scratch adjoints must be in \p context already.
  cudaError_t supply(const launch_check &check, bool is_tuned,
                     void *const *arguments, launch_context &context) {
    for (const plan::wide_sum &wanted : check.wide_sums) {
      auto *start = static_cast<char *>(
          wanted.source < 0 ? context.scratch[-1 - wanted.source]
                            : *static_cast<void **>(arguments[wanted.source]));
      if (bool(wanted.is_tuned) != is_tuned)
        continue;
      if (wanted.offset >= 0) {
        CLAD_DETAIL_TRY(cudaMemcpyAsync(&start, start + wanted.offset,
                                        sizeof start, cudaMemcpyDefault,
                                        stream_));
        CLAD_DETAIL_TRY(cudaStreamSynchronize(stream_));
      }
      if (!start)
        continue;
      allocation extent = allocation_of(start);
      if (!extent.bytes)
        return cudaErrorInvalidDevicePointer;
      char *sums = nullptr;
      CLAD_DETAIL_TRY(find(extent, wanted.is_bfloat16, sums));
      context.scratch[wanted.slot] = sums + 2 * (start - extent.base);
    }
    return cudaSuccess;
  }

  template <class T = void> cudaError_t fold() {
    constexpr unsigned threads = 256;
    for (twin &t : twins_) {
      std::size_t count = t.extent.bytes / 2;
      void *arguments[] = {&t.extent.base, &t.sums, &count, &t.is_bfloat16};
      CLAD_DETAIL_TRY(cudaLaunchKernel(
          reinterpret_cast<const void *>(fold_wide_sums<T>),
          count / threads + 1, threads, arguments, 0, stream_));
    }
    return cudaSuccess;
  }

private:
  struct twin {
    allocation extent;
    bool is_bfloat16;
    char *sums;
  };

  cudaError_t find(allocation extent, bool is_bfloat16, char *&sums) {
    for (const twin &t : twins_)
      if (t.extent.base == extent.base && t.is_bfloat16 == is_bfloat16)
        sums = t.sums;
    if (sums)
      return cudaSuccess;
    CLAD_DETAIL_TRY(cudaMallocAsync(&sums, 2 * extent.bytes, stream_));
    twins_.push_back({extent, is_bfloat16, sums});
    return cudaMemsetAsync(sums, 0, 2 * extent.bytes, stream_);
  }

  cudaStream_t stream_;
  std::vector<twin> twins_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_WIDESUMS_CUH
