//===- Tape.h - A stack for hand-written derivatives ----------------------===//

#ifndef CLAD_DIFFERENTIATOR_TAPE_H
#define CLAD_DIFFERENTIATOR_TAPE_H

#include "clad/Differentiator/CladConfig.h"
#include "clad/Runtime/Scalars.h"

#include <cassert>

namespace clad {

/// It takes memory from the heap only for more than \p Inline elements. A push
/// may move the elements.
template <class T, std::size_t Inline = 1 + 512 / sizeof(T)> class tape {
  static_assert(Inline > 0 && alignof(T) <= alignof(std::max_align_t));

public:
  using value_type = T;

  tape() = default;
  tape(const tape &) = delete;
  tape &operator=(const tape &) = delete;
  CUDA_HOST_DEVICE ~tape() {
    clear();
    ::free(heap_);
  }

  CUDA_HOST_DEVICE std::size_t size() const { return size_; }
  CUDA_HOST_DEVICE bool empty() const { return size_ == 0; }
  CUDA_HOST_DEVICE T *begin() { return heap_ ? heap_ : first_.get()[0]; }
  CUDA_HOST_DEVICE const T *begin() const {
    return const_cast<tape *>(this)->begin();
  }
  CUDA_HOST_DEVICE T *end() { return begin() + size_; }
  CUDA_HOST_DEVICE const T *end() const { return begin() + size_; }
  CUDA_HOST_DEVICE T &operator[](std::size_t i) { return begin()[i]; }
  CUDA_HOST_DEVICE const T &operator[](std::size_t i) const {
    return begin()[i];
  }
  CUDA_HOST_DEVICE T &back() {
    assert(size_ > 0);
    return begin()[size_ - 1];
  }

  template <class... A> CUDA_HOST_DEVICE T &emplace_back(A &&...arguments) {
    // An argument may be an element, so it is used before they move.
    T value(static_cast<A &&>(arguments)...);
    if (size_ == capacity_)
      grow();
    return *::new (begin() + size_++) T(static_cast<T &&>(value));
  }
  CUDA_HOST_DEVICE void pop_back() {
    back().~T();
    --size_;
  }
  CUDA_HOST_DEVICE void clear() {
    while (size_)
      pop_back();
  }

private:
  CUDA_HOST_DEVICE void grow() {
    capacity_ *= 2;
    T *larger = static_cast<T *>(::malloc(capacity_ * sizeof(T)));
    if (!larger)
      run_out();
    for (std::size_t i = 0; i < size_; ++i) {
      ::new (larger + i) T(static_cast<T &&>(begin()[i]));
      begin()[i].~T();
    }
    ::free(heap_);
    heap_ = larger;
  }

  CUDA_HOST_DEVICE static void run_out() {
#ifdef __CUDA_ARCH__
    __assert_fail("clad: the device heap has no room for a clad::tape; raise "
                  "cudaLimitMallocHeapSize",
                  __FILE__, __LINE__, __func__);
#else
    detail::out_of_memory("a clad::tape");
#endif
  }

  detail::storage<T[Inline]> first_;
  T *heap_ = nullptr;
  std::size_t size_ = 0, capacity_ = Inline;
};

template <class T, std::size_t N, class... A>
CUDA_HOST_DEVICE T &push(tape<T, N> &stack, A &&...arguments) {
  return stack.emplace_back(static_cast<A &&>(arguments)...);
}

template <class T, std::size_t N> CUDA_HOST_DEVICE T &back(tape<T, N> &stack) {
  return stack.back();
}

template <class T, std::size_t N> CUDA_HOST_DEVICE T pop(tape<T, N> &stack) {
  T value = static_cast<T &&>(stack.back());
  stack.pop_back();
  return value;
}

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_TAPE_H
