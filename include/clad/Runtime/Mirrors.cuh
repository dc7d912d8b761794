//===- Mirrors.cuh - Temporary twins of the caller's memory -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_MIRRORS_CUH
#define CLAD_RUNTIME_MIRRORS_CUH

#include "clad/Runtime/LaunchCheck.cuh"

namespace clad::detail {

/// Twins of whole allocations, which live from now until after the launch on a
/// stream. Pointers into one allocation have twins that alias in the same way.
class mirrors {
public:
  explicit mirrors(cudaStream_t stream) : stream_(stream) {}
  mirrors(const mirrors &) = delete;
  mirrors &operator=(const mirrors &) = delete;
  ~mirrors() {
    for (const mirror &m : list_)
      cudaFreeAsync(m.twin - misalignment(m.original), stream_);
  }

  /// Makes the zeroed scratch adjoints, but for those that are \p given.
  cudaError_t supply_adjoints(const launch_check &check, void *const *given,
                              launch_context &context) {
    for (std::size_t i = 0; i < check.scratch.size(); ++i) {
      const auto &[start, extent] = check.scratch[i];
      context.scratch[i] = given ? given[i] : nullptr;
      if (!extent.bytes || context.scratch[i])
        continue;
      char *twin = twin_of(extent);
      if (!twin) {
        CLAD_DETAIL_TRY(add(extent, twin));
        CLAD_DETAIL_TRY(cudaMemsetAsync(twin, 0, extent.bytes, stream_));
      }
      context.scratch[i] = twin + (start - extent.base);
    }
    return cudaSuccess;
  }

  /// Copies the allocation of each buffer that has \p flag, and points all the
  /// primal's arguments that lead into it at the copy.
  cudaError_t replace_arguments(const launch_check &check,
                                plan::pointer_flag flag) {
    for (const launch_check::buffer &b : check.buffers) {
      const auto &[start, extent] = b.primal;
      if (!(b.flags & flag) || !start || twin_of(extent))
        continue;
      if (!extent.bytes)
        return cudaErrorInvalidDevicePointer;
      char *twin = nullptr;
      CLAD_DETAIL_TRY(add(extent, twin));
      CLAD_DETAIL_TRY(cudaMemcpyAsync(twin, extent.base, extent.bytes,
                                      cudaMemcpyDefault, stream_));
    }
    for (const launch_check::buffer &b : check.buffers) {
      if (char *twin = twin_of(b.primal.extent)) {
        twin += b.primal.start - b.primal.extent.base;
        std::memcpy(b.place, &twin, sizeof twin);
      }
    }
    return cudaSuccess;
  }

private:
  struct mirror {
    const char *original;
    char *twin;
  };

  /// Registered host memory may start anywhere, and a twin must be aligned
  /// alike.
  static std::size_t misalignment(const char *base) {
    return reinterpret_cast<std::size_t>(base) % 256;
  }

  char *twin_of(const allocation &extent) const {
    for (const mirror &m : list_)
      if (m.original && m.original == extent.base)
        return m.twin;
    return nullptr;
  }

  cudaError_t add(const allocation &extent, char *&twin) {
    std::size_t lead = misalignment(extent.base);
    CLAD_DETAIL_TRY(cudaMallocAsync(&twin, lead + extent.bytes, stream_));
    twin += lead;
    list_.push_back({extent.base, twin});
    return cudaSuccess;
  }

  cudaStream_t stream_;
  std::vector<mirror> list_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_MIRRORS_CUH
