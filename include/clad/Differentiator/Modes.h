//===- Modes.h - What each kind of derivative takes and gives -------------===//

#ifndef CLAD_DIFFERENTIATOR_MODES_H
#define CLAD_DIFFERENTIATOR_MODES_H

#include "clad/Differentiator/Adjoints.h"

#include <algorithm>

namespace clad::detail {

template <class R> using value_t = std::remove_cv_t<std::remove_reference_t<R>>;
template <class R>
using number_t =
    std::conditional_t<std::is_arithmetic_v<value_t<R>>, value_t<R>, void>;
template <class> using untyped = void *;

/// The other modes say how they differ from this one. R is the function's
/// result, and P are its parameters, the object first.
struct gradient_mode {
  /// What a call takes after the arguments, and what messages call that.
  template <class R, class... P> using list = adjoint_list<slot<P>...>;
  static constexpr const char *noun = "adjoint";
  static constexpr bool call_takes_more = true;
  /// What `execute` returns, and what `evaluate` reports if it is a number.
  template <class R> using result = void;
  template <class R> using reported = R;
  /// It takes the selected parameters' adjoints first, and then nulls.
  template <class R, class... P> using pointer = void (*)(P..., untyped<P>...);

  static void prepare_launch(void **, unsigned, std::size_t &) {}
};

struct error_mode : gradient_mode {
  template <class R, class... P>
  using list = adjoint_list<slot<P>..., error_slot>;
  template <class R, class... P>
  using pointer = void (*)(P..., untyped<P>..., double &);
};

struct jacobian_product_mode : gradient_mode {
  template <class R, class... P> using list = adjoint_list<tangent_slot<P>...>;
  static constexpr const char *noun = "tangent";
  template <class R> using result = number_t<R>;
  template <class R, class... P>
  using pointer = number_t<R> (*)(P..., untyped<P>...);
};

/// Only the launch of a kernel takes tangents: those of its outputs.
struct derivative_mode : jacobian_product_mode {
  static constexpr bool call_takes_more = false;
  template <class R> using result = value_t<R>;
  template <class R, class... P> using pointer = value_t<R> (*)(P...);
};

template <unsigned Options>
using forward_mode = std::conditional_t<(Options & vector_mode) != 0,
                                        gradient_mode, derivative_mode>;

struct jacobian_mode : gradient_mode {
  template <class R, class... P> using list = adjoint_list<matrix_slot<P>...>;
  static constexpr const char *noun = "matrix pointer";
  template <class R> using reported = void;
};

struct hessian_mode : gradient_mode {
  template <class R, class... P> using list = adjoint_list<slot<value_t<R>>>;
  static constexpr const char *noun = "result";
  template <class R> using reported = void;
  template <class R, class... P> using pointer = void (*)(P..., value_t<R> *);
};

struct hessian_product_mode : gradient_mode {
  /// Adjoints, tangents and products.
  template <class R, class... P>
  using list = adjoint_list<slot<P>..., tangent_slot<P>..., slot<P>...>;
  static constexpr const char *noun = "pointer";
  template <class R> using reported = void;
  template <class R, class... P>
  using pointer = void (*)(P..., untyped<P>..., untyped<P>..., untyped<P>...);

  /// The kernel takes the adjoints last, and keeps the tangent of dynamic
  /// shared memory in the second half of it.
  static void prepare_launch(void **pointers, unsigned count,
                             std::size_t &shared_bytes) {
    std::rotate(pointers, pointers + count / 3, pointers + count);
    shared_bytes = (shared_bytes + 15) / 16 * 32;
  }
};

} // namespace clad::detail

#endif // CLAD_DIFFERENTIATOR_MODES_H
