//===- InKernel.cuh - Gradients that a user's kernel calls ------*- C++ -*-===//
//
// Such a gradient has no launcher. It cannot tell which threads share its
// arguments, and all of its working memory is the calling thread's own.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_INKERNEL_CUH
#define CLAD_RUNTIME_DEVICE_INKERNEL_CUH

#include "clad/Runtime/Device/AliasWatch.cuh"
#include "clad/Runtime/Device/Updates.cuh"

/// The size of the tape of one call. The driver reserves that much local memory
/// for each thread that the GPU can hold, but only if a gradient needs a tape.
#ifndef CLAD_THREAD_TAPE_BYTES
#define CLAD_THREAD_TAPE_BYTES 4096
#endif

namespace clad::detail {

// Unoptimised, a request stays an indirect call. The driver then cannot size
// the stack, and its default has no room for the tape.
#ifdef __CLAD__
__device__ void require_optimisation() __attribute__((
    error("a gradient inside a kernel needs -O1 or higher if it has a tape")));
#endif

/// A stack in local memory, which the hardware interleaves by lane.
template <std::size_t Bytes> class local_stack {
  using word = unsigned long long;

public:
  __device__ __forceinline__ local_stack() {
#if defined(__CLAD__) && !defined(__OPTIMIZE__)
    require_optimisation();
#endif
  }

  template <class... T> __device__ __forceinline__ void push(T... values) {
    constexpr unsigned count = words<T...>();
    if (size_ + count > capacity)
      overflow();
    word record[count] = {};
    auto *at = reinterpret_cast<unsigned char *>(record);
    ((memcpy(at, &values, sizeof(T)), at += sizeof(T)), ...);
#pragma unroll
    for (unsigned i = 0; i < count; ++i)
      words_[size_ + i] = record[i];
    size_ += count;
  }

  template <class... T> __device__ __forceinline__ void pop(T &...values) {
    constexpr unsigned count = words<T...>();
    size_ -= count;
    word record[count];
#pragma unroll
    for (unsigned i = 0; i < count; ++i)
      record[i] = words_[size_ + i];
    const auto *at = reinterpret_cast<const unsigned char *>(record);
    ((memcpy(&values, at, sizeof(T)), at += sizeof(T)), ...);
  }

private:
  static constexpr unsigned capacity = Bytes / sizeof(word);

  template <class... T> __device__ static constexpr unsigned words() {
    return ((sizeof(T) + ...) + sizeof(word) - 1) / sizeof(word);
  }

  [[noreturn]] __device__ __noinline__ static void overflow() {
    __assert_fail(
        "clad: the tape of a gradient inside a kernel is full; define "
        "CLAD_THREAD_TAPE_BYTES to be larger, or request the "
        "gradient of the whole kernel from the host",
        __FILE__, __LINE__, __func__);
    __builtin_trap();
  }

  unsigned size_ = 0;
  word words_[capacity];
};

using thread_tape = local_stack<CLAD_THREAD_TAPE_BYTES>;

/// Whether the optimiser knows what \p cell holds. It can only if this thread
/// has just put that there, so no other thread is updating it. This lets the
/// caller's constant seeds, and zeros above all, fold into the gradient.
template <class T>
__device__ __forceinline__ bool is_known([[maybe_unused]] T *cell) {
#ifdef __CUDA__
  if constexpr (std::is_arithmetic_v<T>)
    return __builtin_constant_p(*cell);
#endif
  return false;
}

/// Replaces a cell in any kind of memory, and gives what it held.
template <class T>
__device__ __forceinline__ T exchange_argument(T *cell, T value) {
  return is_known(cell) ? exchange(cell, value)
                        : exchange_anywhere(cell, value);
}

/// An atomic addition that does not wait for the old value. ptxas finds this
/// form by itself, but not in every kernel.
template <class T>
__device__ __forceinline__ void add_to_global(T *cell, T value) {
  std::size_t address = __cvta_generic_to_global(cell);
  if constexpr (std::is_same_v<T, double>)
    asm volatile("red.global.add.f64 [%0], %1;" ::"l"(address), "d"(value)
                 : "memory");
  else if constexpr (std::is_same_v<T, float>)
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(address), "f"(value)
                 : "memory");
  else
    atomic_add(not_local(cell), value);
}

/// Adds to a cell in any kind of memory. An output that is not seeded costs no
/// atomics.
template <class T>
__device__ __forceinline__ void add_to_argument(T *cell, T value) {
  if (is_known(cell))
    *cell += value;
  else if (value == 0)
    return;
  else if (__isGlobal(cell))
    add_to_global(cell, value);
  else
    add_anywhere(cell, value);
}

/// The same for a cell that the caller chose, which is often one for all
/// threads.
template <class T>
__device__ __forceinline__ void add_to_parameter(T *cell, T value) {
  if (is_known(cell) || !(__isGlobal(cell) || __isShared(cell))) {
    *cell += value;
    return;
  }
  cell = not_local(cell);
  unsigned here = __activemask();
  auto address = reinterpret_cast<unsigned long long>(cell);
  bool follows = __shfl_up_sync(here, address, 1) == address && lane_id() > 0;
  if (__any_sync(here, follows))
    warp_add(cell, value);
  else if (value != 0)
    atomic_add(cell, value);
}

/// Notes in a small hash table that \p adjoint belongs to \p primal for this
/// launch. An entry has 50 bits of the key, and 7 each of thread and primal.
template <class = void>
__device__ __noinline__ void note_claim(const void *primal, const void *adjoint,
                                        const char *name) {
  using word = unsigned long long;
  constexpr unsigned slots = 4096, part = 128;
  constexpr word odd = 0x9e3779b97f4a7c15;
  static word claims[slots];
  word launch;
  asm("mov.u64 %0, %%gridid;" : "=l"(launch));
  word block =
      (word{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  word thread = block * 1031 + thread_rank();
  // Equal addresses may be different elements.
  auto identity = [&](const void *p) {
    word owner = !p || __isLocal(p) ? thread + 1
                 : __isShared(p)    ? block + 1
                                    : 0;
    return number_of(p) + (owner << 48 | owner >> 16);
  };
  word key = (identity(adjoint) ^ launch * odd) * odd;
  key = (key ^ key >> 32) * odd;
  word mine =
      (key << 14) + thread % (part - 1) * part + identity(primal) % (part - 1);
  word differs = mine ^ atomicExch(&claims[(key >> 52) % slots], mine);
  if (differs < part * part && differs / part && differs % part)
    stop_at("clad: threads update private data in place, but share its "
            "adjoint; give each thread its own adjoint, and add those up",
            name);
}

/// The reverse of a store consumes its adjoint, and with it what other threads
/// have added there. So no other thread may use it for another element.
__device__ __forceinline__ void claim_adjoint(const volatile void *primal,
                                              const volatile void *adjoint,
                                              const char *name) {
  // The address of a local primal would keep it out of registers.
  if (!__isLocal((const void *)adjoint))
    note_claim(may_share_adjoint(nullptr, primal) ? (const void *)primal
                                                  : nullptr,
               (const void *)adjoint, name);
}

/// Does nothing, but the plugin limits the registers of a kernel that calls it.
__device__ inline void limit_registers() {}

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_INKERNEL_CUH
