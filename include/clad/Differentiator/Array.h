//===- Array.h - An array that owns its numbers ---------------------------===//

#ifndef CLAD_DIFFERENTIATOR_ARRAY_H
#define CLAD_DIFFERENTIATOR_ARRAY_H

#include "clad/Differentiator/ArrayRef.h"

#include <initializer_list>

namespace clad {

template <class T> class array : public detail::elements<array<T>, T> {
  using base = detail::elements<array, T>;

public:
  CUDA_HOST_DEVICE array() : base(nullptr, 0) {}
  /// That many zeros.
  CUDA_HOST_DEVICE explicit array(std::size_t size)
      : base(new T[size](), size) {}
  CUDA_HOST_DEVICE array(std::size_t size, const T &fill) : array(size) {
    for (T &cell : *this)
      cell = fill;
  }
  template <class U>
  CUDA_HOST_DEVICE array(const U *values, std::size_t size) : array(size) {
    for (std::size_t i = 0; i < size; ++i)
      this->data_[i] = values[i];
  }
  CUDA_HOST_DEVICE array(std::initializer_list<T> values)
      : array(values.begin(), values.size()) {}
  template <class Self, class U>
  CUDA_HOST_DEVICE array(const detail::elements<Self, U> &other)
      : array(other.ptr(), other.size()) {}
  CUDA_HOST_DEVICE array(const array &other)
      : array(other.ptr(), other.size()) {}
  CUDA_HOST_DEVICE array(array &&other) noexcept : array() { swap(other); }
  CUDA_HOST_DEVICE ~array() { delete[] this->data_; }

  /// Views of the elements stay valid unless the size changes.
  CUDA_HOST_DEVICE array &operator=(array other) {
    if (other.size() == this->size_)
      this->assign(other);
    else
      swap(other);
    return *this;
  }

private:
  CUDA_HOST_DEVICE void swap(array &other) {
    array_ref<T> own = *this;
    this->data_ = other.data_;
    this->size_ = other.size_;
    other.data_ = own.ptr();
    other.size_ = own.size();
  }
};

namespace detail {

template <class A>
inline constexpr bool is_operand = is_array<A> || std::is_arithmetic_v<A>;

/// Between two arrays, or an array and a number.
template <class A, class B>
using if_elementwise = std::enable_if_t<(is_array<A> || is_array<B>) &&
                                        is_operand<A> && is_operand<B>>;

template <class A, class B>
CUDA_HOST_DEVICE std::size_t common_size(const A &a, const B &b) {
  if constexpr (is_array<A>) {
    assert(has_size(b, a.size()));
    return a.size();
  } else {
    return b.size();
  }
}

} // namespace detail

#define CLAD_DETAIL_ELEMENTWISE(op)                                            \
  template <class A, class B, class = detail::if_elementwise<A, B>>            \
  CUDA_HOST_DEVICE auto operator op(const A &a, const B &b) {                  \
    using detail::element;                                                     \
    array<decltype(element(a, 0) op element(b, 0))> result(                    \
        detail::common_size(a, b));                                            \
    for (std::size_t i = 0; i < result.size(); ++i)                            \
      result[i] = element(a, i) op element(b, i);                              \
    return result;                                                             \
  }
CLAD_DETAIL_ELEMENTWISE(+)
CLAD_DETAIL_ELEMENTWISE(-)
CLAD_DETAIL_ELEMENTWISE(*)
CLAD_DETAIL_ELEMENTWISE(/)
#undef CLAD_DETAIL_ELEMENTWISE

template <class A, class = std::enable_if_t<detail::is_array<A>>>
CUDA_HOST_DEVICE auto operator-(const A &a) {
  return -1 * a;
}

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_ARRAY_H
