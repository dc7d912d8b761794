//===- Workspace.cuh - Device memory of a host gradient ---------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_WORKSPACE_CUH
#define CLAD_RUNTIME_HOST_WORKSPACE_CUH

#include "clad/Runtime/Host/Pools.cuh"
#include "clad/Runtime/Host/Streams.cuh"
#include "clad/Runtime/Launch/WideSums.cuh"

#include <algorithm>
#include <set>

namespace clad::detail {

/// The blocks of one call. They come and go in the order of our own work.
class workspace {
public:
  explicit workspace(stream_order &streams) : streams_(streams) {}
  workspace(const workspace &) = delete;
  workspace &operator=(const workspace &) = delete;
  ~workspace() { release_all(); }

  /// Of the 16-bit adjoints, ours and the caller's.
  wide_sums narrow_sums;

  /// The block is aligned as \p like is, so that it can stand in for that.
  cudaError_t allocate(char *&block, std::size_t bytes, int device = any_device,
                       const char *like = nullptr) {
    constexpr std::size_t alignment = 256;
    std::size_t lead = reinterpret_cast<std::size_t>(like) % alignment;
    return streams_.on(device, [&](cudaStream_t stream) {
      cudaMemPool_t pool = nullptr;
      void *fresh = nullptr;
      CLAD_DETAIL_TRY(find_pool(pool));
      CLAD_DETAIL_TRY(
          cudaMallocFromPoolAsync(&fresh, lead + bytes, pool, stream));
      block = static_cast<char *>(fresh) + lead;
      blocks_[block] = {fresh, bytes, streams_.current().device};
      return cudaSuccess;
    });
  }

  cudaError_t allocate_zeroed(char *&block, std::size_t bytes,
                              int device = any_device,
                              const char *like = nullptr) {
    return streams_.on(device, [&](cudaStream_t stream) {
      CLAD_DETAIL_TRY(allocate(block, bytes, any_device, like));
      return cudaMemsetAsync(block, 0, bytes, stream);
    });
  }

  void release(char *&block) {
    auto held = blocks_.extract(std::exchange(block, nullptr));
    streams_.on(held.mapped().device, [&](cudaStream_t stream) {
      narrow_sums.forget(byte_range::at(held.key(), held.mapped().bytes),
                         stream);
      return cudaFreeAsync(held.mapped().allocation, stream);
    });
  }

  void release_all() {
    narrow_sums.forget({0, byte_range::unbounded}, streams_.current());
    while (!blocks_.empty()) {
      char *block = blocks_.begin()->first;
      release(block);
    }
  }

  /// Lets the kernels of \p user reach the blocks on \p owner.
  cudaError_t share(int owner, int user) {
    if (owner == user || !shared_.insert({owner, user}).second)
      return cudaSuccess;
    device_guard guard;
    cudaMemPool_t pool = nullptr;
    CLAD_DETAIL_TRY(select_device(owner));
    CLAD_DETAIL_TRY(find_pool(pool));
    cudaMemAccessDesc grant = {{cudaMemLocationTypeDevice, user},
                               cudaMemAccessFlagsProtReadWrite};
    return cudaMemPoolSetAccess(pool, &grant, 1);
  }

  /// What was free on the devices in use, when that was first asked.
  std::size_t available() {
    while (measured_ < streams_.devices().size())
      available_ += measure(streams_.devices()[measured_++]);
    return available_;
  }

private:
  /// That of the current device.
  cudaError_t find_pool(cudaMemPool_t &pool) {
    cudaMemPool_t &known = pools_[current_device()];
    if (!known)
      CLAD_DETAIL_TRY(pool_table::get().find(known));
    pool = known;
    return cudaSuccess;
  }

  std::size_t measure(int device) {
    device_guard guard;
    select_device(device);
    std::size_t free = 0, total = 0;
    std::uint64_t reserved = 0, used = 0;
    cudaMemGetInfo(&free, &total);
    if (cudaMemPool_t pool = nullptr; find_pool(pool) == cudaSuccess) {
      cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent,
                              &reserved);
      cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used);
    }
    return free + reserved - std::min(reserved, used);
  }

  stream_order &streams_;
  std::map<int, cudaMemPool_t> pools_;
  struct origin {
    void *allocation;
    std::size_t bytes;
    int device;
  };
  std::map<char *, origin> blocks_;
  std::set<std::pair<int, int>> shared_;
  std::size_t available_ = 0;
  /// How many devices available_ counts.
  std::size_t measured_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_WORKSPACE_CUH
