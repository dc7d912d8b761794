//===- ArrayRef.h - A view of contiguous numbers --------------------------===//

#ifndef CLAD_DIFFERENTIATOR_ARRAYREF_H
#define CLAD_DIFFERENTIATOR_ARRAYREF_H

#include "clad/Differentiator/CladConfig.h"

#include <cassert>
#include <cstddef>
#include <type_traits>

namespace clad {

template <class T> class array;
template <class T> class array_ref;

namespace detail {

template <class> inline constexpr bool is_array = false;
template <class T> inline constexpr bool is_array<array<T>> = true;
template <class T> inline constexpr bool is_array<array_ref<T>> = true;

/// Element \p i of an array, or a number that stands for every element.
template <class A>
CUDA_HOST_DEVICE constexpr auto element(const A &operand, std::size_t i) {
  if constexpr (is_array<A>)
    return operand[i];
  else
    return operand;
}

template <class A>
CUDA_HOST_DEVICE constexpr bool has_size(const A &operand, std::size_t size) {
  if constexpr (is_array<A>)
    return operand.size() == size;
  else
    return true;
}

/// What arrays and their views have in common.
template <class Self, class T> class elements {
public:
  using value_type = std::remove_cv_t<T>;

  CUDA_HOST_DEVICE constexpr std::size_t size() const { return size_; }
  CUDA_HOST_DEVICE constexpr bool empty() const { return size_ == 0; }
  CUDA_HOST_DEVICE constexpr T *ptr() const { return data_; }
  CUDA_HOST_DEVICE constexpr T *data() const { return data_; }
  CUDA_HOST_DEVICE constexpr T *begin() const { return data_; }
  CUDA_HOST_DEVICE constexpr T *end() const { return data_ + size_; }
  CUDA_HOST_DEVICE constexpr operator T *() const { return data_; }
  CUDA_HOST_DEVICE constexpr T &operator*() const { return *data_; }
  // A template, as it must beat the subscript of the pointer for every index.
  template <class I> CUDA_HOST_DEVICE constexpr T &operator[](I i) const {
    return data_[i];
  }

  CUDA_HOST_DEVICE constexpr array_ref<T> slice(std::size_t offset,
                                                std::size_t size) const {
    assert(offset <= size_ && size <= size_ - offset);
    return {data_ + offset, size};
  }

#define CLAD_DETAIL_UPDATE(op)                                                 \
  template <class A>                                                           \
  CUDA_HOST_DEVICE constexpr Self &operator op(const A &operand) {             \
    assert(has_size(operand, size_));                                          \
    /* A number is copied, since it may be one of the elements. */             \
    std::conditional_t<is_array<A>, const A &, const A> right = operand;       \
    for (std::size_t i = 0; i < size_; ++i)                                    \
      data_[i] op element(right, i);                                           \
    return static_cast<Self &>(*this);                                         \
  }
  CLAD_DETAIL_UPDATE(+=)
  CLAD_DETAIL_UPDATE(-=)
  CLAD_DETAIL_UPDATE(*=)
  CLAD_DETAIL_UPDATE(/=)
#undef CLAD_DETAIL_UPDATE

protected:
  CUDA_HOST_DEVICE constexpr elements(T *data, std::size_t size)
      : data_(data), size_(size) {}

  template <class A> CUDA_HOST_DEVICE constexpr Self &assign(const A &from) {
    assert(has_size(from, size_));
    for (std::size_t i = 0; i < size_; ++i)
      data_[i] = element(from, i);
    return static_cast<Self &>(*this);
  }

  T *data_;
  std::size_t size_;
};

} // namespace detail

/// A copy views the same elements, but an assignment copies the elements.
template <class T> class array_ref : public detail::elements<array_ref<T>, T> {
  using base = detail::elements<array_ref, T>;

public:
  CUDA_HOST_DEVICE constexpr array_ref() : base(nullptr, 0) {}
  CUDA_HOST_DEVICE constexpr array_ref(T *data, std::size_t size = 1)
      : base(data, size) {}
  template <class Self, class U,
            class = std::enable_if_t<std::is_convertible_v<U *, T *>>>
  CUDA_HOST_DEVICE constexpr array_ref(const detail::elements<Self, U> &other)
      : base(other.ptr(), other.size()) {}
  array_ref(const array_ref &) = default;

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it copies elements.
  CUDA_HOST_DEVICE constexpr array_ref &operator=(const array_ref &other) {
    this->assign(other);
    return *this;
  }
  template <class A, class = std::enable_if_t<detail::is_array<A>>>
  CUDA_HOST_DEVICE constexpr array_ref &operator=(const A &other) {
    this->assign(other);
    return *this;
  }
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_ARRAYREF_H
