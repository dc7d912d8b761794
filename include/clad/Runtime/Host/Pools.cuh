//===- Pools.cuh - The memory that host gradients keep ----------*- C++ -*-===//
//
// Each device has a pool, which keeps its memory from one call to the next.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_POOLS_CUH
#define CLAD_RUNTIME_HOST_POOLS_CUH

#include "clad/Runtime/Launch/Allocations.cuh"

#include <cstdint>
#include <cstdlib>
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

  std::size_t budget() {
    std::lock_guard<std::mutex> lock(mutex_);
    return budget_;
  }
  void set_budget(std::size_t bytes) {
    std::lock_guard<std::mutex> lock(mutex_);
    budget_ = bytes;
  }

private:
  pool_table() {
    if (const char *bytes = std::getenv("CLAD_MEMORY_BUDGET"))
      budget_ = std::strtoull(bytes, nullptr, 10);
  }

  std::mutex mutex_;
  std::map<int, cudaMemPool_t> pools_;
  std::size_t budget_ = 0;
};

} // namespace detail

/// Sets the most device memory that a later call of a host function's gradient
/// may take for adjoints and saved buffers; 0 restores the default.
inline void set_memory_budget(std::size_t bytes) {
  detail::pool_table::get().set_budget(bytes);
}

/// Gives back the device memory that such calls keep for the next.
inline cudaError_t release_memory() { return detail::pool_table::get().trim(); }

} // namespace clad

#endif // CLAD_RUNTIME_HOST_POOLS_CUH
