//===- Pools.cuh - The memory that gradients keep ---------------*- C++ -*-===//
//
// Each device has a pool, which keeps its memory from one call to the next.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_POOLS_CUH
#define CLAD_RUNTIME_LAUNCH_POOLS_CUH

#include "clad/Runtime/Launch/Allocations.cuh"

#include <cstdint>
#include <map>
#include <mutex>

namespace clad {
namespace detail {

class pool_table {
public:
  static pool_table &get() {
    static pool_table table;
    return table;
  }

  cudaError_t find(cudaMemPool_t &pool) {
    int device = 0;
    CLAD_DETAIL_TRY(cudaGetDevice(&device));
    std::lock_guard<std::mutex> lock(mutex_);
    if (!pools_.count(device)) {
      cudaMemPoolProps properties = {};
      properties.allocType = cudaMemAllocationTypePinned;
      properties.location = {cudaMemLocationTypeDevice, device};
      CLAD_DETAIL_TRY(cudaMemPoolCreate(&pool, &properties));
      pools_[device] = pool;
      std::uint64_t kept = UINT64_MAX;
      CLAD_DETAIL_TRY(cudaMemPoolSetAttribute(
          pool, cudaMemPoolAttrReleaseThreshold, &kept));
    }
    pool = pools_[device];
    return cudaSuccess;
  }

  cudaError_t trim() {
    std::lock_guard<std::mutex> lock(mutex_);
    for (auto [device, pool] : pools_)
      CLAD_DETAIL_TRY(cudaMemPoolTrimTo(pool, 0));
    return cudaSuccess;
  }

private:
  pool_table() = default;

  std::mutex mutex_;
  std::map<int, cudaMemPool_t> pools_;
};

/// For a launch on \p stream. The default pool would map the memory anew after
/// each synchronisation.
template <class T>
cudaError_t allocate_pooled(T *&memory, std::size_t bytes,
                            cudaStream_t stream) {
  cudaMemPool_t pool = nullptr;
  CLAD_DETAIL_TRY(pool_table::get().find(pool));
  return cudaMallocFromPoolAsync(&memory, bytes, pool, stream);
}

} // namespace detail

/// Gives back the device memory that calls of derivatives keep for the next.
inline cudaError_t release_memory() { return detail::pool_table::get().trim(); }

} // namespace clad

#endif // CLAD_RUNTIME_LAUNCH_POOLS_CUH
