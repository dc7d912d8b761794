//===- CustomDerivatives.h - The vocabulary of hand-written rules ---------===//
//
// docs/reference/custom-derivatives.md describes how rules are written and
// found.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_CUSTOMDERIVATIVES_H
#define CLAD_DIFFERENTIATOR_CUSTOMDERIVATIVES_H

#include "clad/Differentiator/CladConfig.h"

#ifndef __CUDACC_RTC__
#include "clad/Differentiator/Effects.h"
#include "clad/Libraries/Intrinsics.h"
#endif

/// On a `_reverse_forw` without a body: the function itself will do.
#define elidable_reverse_forw __attribute__((annotate("elidable_reverse_forw")))

/// Makes a constant of a class that cannot be annotated. Use it at global
/// scope.
#define CLAD_NONDIFFERENTIABLE_TYPE(...)                                       \
  template <> class CLAD_NONDIFFERENTIABLE clad::Tag<__VA_ARGS__> {}

namespace clad {

/// What a `_pushforward` returns.
template <class T, class U> struct ValueAndPushforward {
  T value;
  U pushforward;

  template <class V, class W>
  CUDA_HOST_DEVICE constexpr operator ValueAndPushforward<V, W>() const {
    return {static_cast<V>(value), static_cast<W>(pushforward)};
  }
};

/// What a `_reverse_forw` returns.
template <class T, class U> struct ValueAndAdjoint {
  T value;
  U adjoint;
};

/// Names the class in the rules of its constructors. A specialisation that is
/// marked CLAD_NONDIFFERENTIABLE makes a constant of T.
template <class T> class Tag {};
template <class T> using ConstructorPushforwardTag = Tag<T>;
template <class T> using ConstructorReverseForwTag = Tag<T>;

/// What a `_reverse_forw` leaves for the `_pullback` of the same call.
template <class T> struct pullback_state {
  T data{};
};

/// Puts back the values that it was shown. A `_reverse_forw` that takes one
/// asks that its pullback see all memory as it was before the call. The plugin
/// sees to that, so there nothing is recorded.
class restore_tracker {
public:
  restore_tracker() = default;
  restore_tracker(const restore_tracker &) = delete;
  restore_tracker &operator=(const restore_tracker &) = delete;
  CUDA_HOST_DEVICE ~restore_tracker() { unwind(/*restores=*/false); }

  template <class T> CUDA_HOST_DEVICE void store(const T &value) {
    if (detail::untraced::derivative_order())
      return;
    auto *next = static_cast<record *>(::malloc(sizeof(record) + sizeof(T)));
    if (!next)
      detail::give_up("there is no memory for a clad::restore_tracker");
    *next = {last_, (void *)__builtin_addressof(value), sizeof(T)};
    last_ = next;
    ::memcpy(next + 1, next->place, sizeof(T));
  }
  /// Of several values of one object, the first counts.
  CUDA_HOST_DEVICE void restore() { unwind(/*restores=*/true); }

private:
  /// The bytes follow it.
  struct record {
    record *earlier;
    void *place;
    std::size_t bytes;
  };

  CUDA_HOST_DEVICE void unwind(bool restores) {
    if (detail::untraced::derivative_order())
      return;
    for (; last_; ::free(detail::exchange(&last_, last_->earlier)))
      if (restores)
        ::memcpy(last_->place, last_ + 1, last_->bytes);
  }

  record *last_ = nullptr;
};

namespace custom_derivatives {
namespace class_functions {}
} // namespace custom_derivatives

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_CUSTOMDERIVATIVES_H
