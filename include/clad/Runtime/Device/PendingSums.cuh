//===- PendingSums.cuh - One thread's sums for 16-bit adjoints --*- C++ -*-===//
//
// The floats are found from the address of an element, whose adjoint is what it
// holds plus its pending sum. See lib/Legalize/NarrowReals.h.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_DEVICE_PENDINGSUMS_CUH
#define CLAD_RUNTIME_DEVICE_PENDINGSUMS_CUH

#include "clad/Runtime/Device/Narrow.cuh"

#ifndef __CUDACC_RTC__
#include <malloc.h>
#endif

namespace clad::detail {

#ifdef __CUDACC__
inline constexpr unsigned remainder_bits = 18;
/// Each is the tag of an element, and what was last rounded off it.
template <class = void>
__device__ unsigned long long narrow_remainders[1 << remainder_bits];

/// Adds to an element that other calls in this kernel may add to as well, and
/// that no later kernel of ours can finish. What is rounded off is left for the
/// next of them, so the error stays near one rounding for any number of terms.
template <class T> __device__ void add_compensated(T *element, float term) {
  using word = unsigned long long;
  constexpr word golden = 0x9e3779b97f4a7c15;
  word key = reinterpret_cast<word>(element) / sizeof(T), region = 0;
  if (!__isGlobal(element))
    region =
        (word{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  if (!__isGlobal(element) && !__isShared(element))
    region =
        region << 10 |
        (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  // Neighbouring elements never take each other's place.
  word hash = ((region + 1) * golden + (key >> remainder_bits)) * golden;
  word *place =
      &narrow_remainders<>[(key + (hash >> 46)) % (1 << remainder_bits)];
  const word tag = (hash >> 14 | 1) << 32;
  auto remainder_in = [=](word entry) {
    return (entry ^ tag) >> 32 ? 0 : bits_as<float>(unsigned(entry));
  };
  while (term != 0) {
    float left = remainder_in(atomicExch(place, 0)), lost = 0;
    update_narrow(element, [&](float old) {
      // A larger one is from before the caller cleared the adjoint.
      float most = fabsf(old) / 128 + 0x1p-24F;
      float more = term + (fabsf(left) <= most ? left : 0), sum = T(old + more);
      lost = isfinite(sum) && (old != 0 || sum == 0) ? old - sum + more : 0;
      return sum;
    });
    term = lost == 0
               ? 0
               : remainder_in(atomicExch(place, tag | bits_as<unsigned>(lost)));
  }
}
#endif

/// A hash table. It grows on the host. On the device, terms that find it full
/// are added at once, with compensation.
class pending_sums {
public:
  CLAD_DETAIL_INLINE pending_sums() : entries_(first_) {}
  pending_sums(const pending_sums &) = delete;
  pending_sums &operator=(const pending_sums &) = delete;
  CLAD_DETAIL_INLINE ~pending_sums() {
    if (entries_ != first_)
      ::free(entries_);
  }

  CLAD_DETAIL_INLINE static pending_sums &at(void *address) {
    return *static_cast<pending_sums *>(address);
  }

  template <class T>
  CLAD_DETAIL_INLINE void add(const volatile void *element, float term) {
    if (term == 0)
      return;
    entry own = {const_cast<void *>(element), term,
                 std::is_same_v<T, bfloat16>};
    entry *found = &find(element);
    if (!found->element && 2 * used_ >= size_) {
      if (!grow())
        return own.settle();
      found = &find(element);
    }
    used_ += !found->element;
    own.sum += found->sum;
    *found = own;
  }

  template <class T>
  CLAD_DETAIL_INLINE float pending(const volatile void *element) {
    return find(element).sum;
  }
  /// The same, and leaves nothing pending.
  template <class T>
  CLAD_DETAIL_INLINE float take(const volatile void *element) {
    return exchange(&find(element).sum, 0.0F);
  }

  /// Drops the sums of an object that is about to end.
  CLAD_DETAIL_INLINE void forget(const volatile void *object,
                                 std::size_t bytes) {
    auto *start = static_cast<const volatile char *>(object);
    for (std::size_t i = 0; used_ && i < bytes; i += sizeof(half))
      find(start + i).sum = 0;
  }
#ifndef __CUDACC_RTC__
  void forget_block(const volatile void *block) {
    forget(block, malloc_usable_size(const_cast<void *>(block)));
  }
#endif

  /// Adds each sum to its element.
  CLAD_DETAIL_INLINE void settle() {
    for (std::size_t i = 0; used_ && i < size_; ++i) {
      used_ -= entries_[i].element != nullptr;
      exchange(entries_ + i, entry()).settle();
    }
  }

private:
  struct entry {
    void *element = nullptr;
    float sum = 0;
    bool is_bfloat16 = false;

    template <class T> CLAD_DETAIL_INLINE void settle_as() const {
#ifdef __CUDA_ARCH__
      add_compensated(static_cast<T *>(element), sum);
#else
      add_narrow(static_cast<T *>(element), sum);
#endif
    }
    CLAD_DETAIL_INLINE void settle() const {
      is_bfloat16 ? settle_as<bfloat16>() : settle_as<half>();
    }
  };

  /// That of \p element, or the empty one where it belongs.
  CLAD_DETAIL_INLINE entry &find(const volatile void *element) {
    auto i = reinterpret_cast<std::size_t>(element) * 0x9e3779b97f4a7c15 >> 32;
    while (entries_[i &= size_ - 1].element && entries_[i].element != element)
      ++i;
    return entries_[i];
  }

  CLAD_DETAIL_INLINE bool grow() {
#ifdef __CUDA_ARCH__
    return false;
#else
    entry *old = entries_;
    std::size_t old_size = exchange(&size_, 2 * size_);
    entries_ = static_cast<entry *>(allocate_adjoint(size_ * sizeof(entry)));
    used_ = 0;
    for (std::size_t i = 0; i < old_size; ++i)
      if (old[i].sum != 0)
        find(old[i].element) = old[i], ++used_;
    if (old != first_)
      ::free(old);
    return true;
#endif
  }

  static constexpr std::size_t first_size = 64;
  entry first_[first_size], *entries_;
  std::size_t size_ = first_size, used_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_DEVICE_PENDINGSUMS_CUH
