//===- Workspace.cuh - Device memory of a host gradient ---------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_WORKSPACE_CUH
#define CLAD_RUNTIME_HOST_WORKSPACE_CUH

#include "clad/Runtime/Host/Streams.cuh"
#include "clad/Runtime/Launch/Pools.cuh"
#include "clad/Runtime/Launch/StaleAdjoints.cuh"
#include "clad/Runtime/Launch/WideSums.cuh"
#include "clad/Runtime/Log/Budget.h"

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
  stale_adjoints stale;

  /// Something that knows nothing of stale adjoints is about to run.
  cudaError_t settle() {
    return stale.empty()
               ? cudaSuccess
               : streams_.on(any_device, [&](cudaStream_t stream) {
                   return stale.settle({0, byte_range::unbounded}, stream);
                 });
  }

  /// The block is aligned as \p like is, so that it can stand in for that.
  cudaError_t allocate(char *&block, std::size_t bytes, int device = any_device,
                       const char *like = nullptr) {
    std::size_t lead = reinterpret_cast<std::size_t>(like) % alignment;
    origin made = {nullptr, bytes,
                   device == any_device ? streams_.current().device : device};
    if (carves_ && bytes && bytes <= most_carved_bytes) {
      made.size = (lead + bytes + alignment - 1) / alignment * alignment;
      CLAD_DETAIL_TRY(carve(made));
    } else {
      CLAD_DETAIL_TRY(take(made.allocation, lead + bytes, device));
    }
    block = made.allocation + lead;
    blocks_[block] = made;
    return cudaSuccess;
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
    const origin &made = held.mapped();
    byte_range range = byte_range::at(held.key(), made.bytes);
    stale.remove(range);
    if (!narrow_sums.empty())
      streams_.on(made.device, [&](cudaStream_t stream) {
        narrow_sums.forget(range, stream);
        return cudaSuccess;
      });
    // To free it now would make all streams wait for each other.
    if (made.size)
      slabs_[{made.device, made.size}].used.push_back(made.allocation);
    else
      released_.push_back(made);
  }

  void release_all() {
    narrow_sums.forget({0, byte_range::unbounded}, streams_.current());
    while (!blocks_.empty()) {
      char *block = blocks_.begin()->first;
      release(block);
    }
    for (auto &[key, s] : std::exchange(slabs_, {}))
      for (char *allocation : s.allocations)
        released_.push_back({allocation, 0, key.first});
    free_released();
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
  static constexpr std::size_t alignment = 256, most_carved_bytes = 1 << 20;

  struct origin {
    char *allocation;
    std::size_t bytes;
    int device;
    /// Its share of a slab, if it is in one.
    std::size_t size = 0;
  };
  /// Small blocks of one size are cut from larger ones, as a call to the pool
  /// takes as long as a small kernel.
  struct slab {
    std::vector<char *> allocations, fresh, used;
    std::size_t count = 0;
  };

  cudaError_t take(char *&allocation, std::size_t bytes, int device) {
    free_released();
    return streams_.on(device, [&](cudaStream_t stream) {
      cudaMemPool_t pool = nullptr;
      CLAD_DETAIL_TRY(find_pool(pool));
      return cudaMallocFromPoolAsync(reinterpret_cast<void **>(&allocation),
                                     bytes, pool, stream);
    });
  }

  cudaError_t carve(origin &made) {
    constexpr std::size_t growth = 8, most = 256;
    slab &s = slabs_[{made.device, made.size}];
    if (s.fresh.empty() && s.used.empty()) {
      std::size_t count = std::min(1 + s.count / growth, most);
      CLAD_DETAIL_TRY(take(made.allocation, count * made.size, made.device));
      s.allocations.push_back(made.allocation);
      for (s.count += count; count-- > 0;)
        s.fresh.push_back(made.allocation + count * made.size);
    }
    std::vector<char *> &from = s.used.empty() ? s.fresh : s.used;
    made.allocation = from.back();
    from.pop_back();
    return &from == &s.used ? streams_.before_own() : cudaSuccess;
  }

  void free_released() {
    for (; !released_.empty(); released_.pop_back())
      streams_.on(released_.back().device, [&](cudaStream_t stream) {
        return cudaFreeAsync(released_.back().allocation, stream);
      });
  }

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
  std::map<char *, origin> blocks_;
  std::vector<origin> released_;
  std::map<std::pair<int, std::size_t>, slab> slabs_;
  /// Slabs would take more than a budget counts.
  bool carves_ = !memory_budget();
  std::set<std::pair<int, int>> shared_;
  std::size_t available_ = 0;
  /// How many devices available_ counts.
  std::size_t measured_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_WORKSPACE_CUH
