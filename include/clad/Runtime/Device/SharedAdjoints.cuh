//===- SharedAdjoints.cuh - The adjoints of shared memory -------*- C++ -*-===//

#ifndef CLAD_RUNTIME_DEVICE_SHAREDADJOINTS_CUH
#define CLAD_RUNTIME_DEVICE_SHAREDADJOINTS_CUH

#include "clad/Runtime/Device/Arena.cuh"
#include "clad/Runtime/Device/Threads.cuh"
#include "clad/Runtime/Scalars.h"

namespace clad::detail {

/// The block's threads clear a multiple of 2 bytes. A barrier must follow.
__device__ __forceinline__ void clear_together(void *memory, unsigned bytes) {
#pragma unroll 1
  for (unsigned i = thread_rank(); i < bytes / 4; i += block_size())
    static_cast<aliasing<unsigned> *>(memory)[i] = 0;
  if (bytes % 4 && thread_rank() == 0)
    static_cast<aliasing<short> *>(memory)[bytes / 2 - 1] = 0;
}

__device__ __forceinline__ char *dynamic_shared_memory() {
  extern __shared__ __align__(16) char clad_dynamic_shared_memory[];
  return clad_dynamic_shared_memory;
}

/// The room that the launcher adds to dynamic shared memory for adjoints.
__device__ __forceinline__ char *
extra_shared_memory(const launch_context &launch) {
  return dynamic_shared_memory() + launch.shared_offset;
}

/// That room, or a part of the arena if the primal leaves none. All threads of
/// a block must create and destroy theirs together.
class spillable_shared_memory {
public:
  __device__ explicit spillable_shared_memory(const launch_context &launch)
      : base_(extra_shared_memory(launch)) {
    if (!launch.shared_is_spilled)
      return;
    const arena &memory = launch.memory;
    slot_ = lock_slot_together(memory);
    base_ = follow_link(&slot_->memory, memory.base, memory.bytes, memory.slots,
                        launch.shared_bytes);
  }
  spillable_shared_memory(const spillable_shared_memory &) = delete;
  spillable_shared_memory &operator=(const spillable_shared_memory &) = delete;
  __device__ ~spillable_shared_memory() {
    if (slot_)
      unlock_slot_together(slot_);
  }

  __device__ char *get() const { return base_; }

private:
  char *base_;
  arena_slot *slot_ = nullptr;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_SHAREDADJOINTS_CUH
