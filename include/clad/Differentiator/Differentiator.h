//===- Differentiator.h - The interface of Clad ---------------------------===//
//
// The one header that a request needs. docs/reference/api.md describes it.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_DIFFERENTIATOR_H
#define CLAD_DIFFERENTIATOR_DIFFERENTIATOR_H

#include "clad/Differentiator/HideMacros.inc"

#include "clad/Differentiator/BuiltinDerivatives.h"
#include "clad/Differentiator/CladConfig.h"
#include "clad/Differentiator/CladFunction.h"
#include "clad/Differentiator/GeneratedCode.h"
#include "clad/Differentiator/Matrix.h"
#include "clad/Differentiator/Tape.h"
#include "clad/Differentiator/Zero.h"
#include "clad/Runtime/Matrices.h"
#include "clad/Runtime/Runtime.h"
#include "clad/Runtime/Tangents.h"

// The plugin includes this where a request needs it; see Runtime.h.
#if defined(__CUDA__) && defined(__CLAD__) && !defined(__CLAD_COMPILING__)
#include "clad/Runtime/Host/TangentProgram.cuh"
#endif

// Programs written for Clad rely on getting these from here.
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstring>
#include <functional>
#include <iostream>

// clad-link finds this file by the variable, and compiles it again with the
// rest of the program. Nothing defines the function.
#ifdef CLAD_WHOLE_PROGRAM
extern "C" {
[[gnu::used]] inline char clad_whole_program_file = 0;
void link_this_program_with_clad_whole_program();
}
#endif

namespace clad {
namespace detail {

/// The spec that was left out.
struct all_parameters {};

/// The class of a functor that is given as an object or by its address.
template <class F>
using functor_t =
    std::remove_cv_t<std::remove_pointer_t<std::remove_reference_t<F>>>;

/// clangd loads no plugin, but it skips this body, which is not constexpr.
template <class F> CUDA_HOST_DEVICE void plugin_is_missing() {
  static_assert(never<F>, "a derivative needs the Clad plugin; compile with "
                          "-fplugin=clad.so, and with Clang 22");
}

template <class F> CUDA_HOST_DEVICE constexpr void require_plugin() {
#ifdef CLAD_WHOLE_PROGRAM
#ifndef __CUDA_ARCH__
  if (!__builtin_is_constant_evaluated())
    link_this_program_with_clad_whole_program();
#endif
#elif !defined(__CLAD__) && !defined(__clang_analyzer__)
  if (!__builtin_is_constant_evaluated())
    plugin_is_missing<F>();
#endif
}

template <class Mode, class Call, class F>
CUDA_HOST_DEVICE constexpr auto request_for(F &&functor, gradient_entry entry) {
  require_plugin<F>();
  using by_address = CladFunction<Call, std::nullptr_t, Mode>;
  if constexpr (std::is_pointer_v<std::remove_reference_t<F>>)
    return by_address(entry, functor);
  else if constexpr (std::is_lvalue_reference_v<F>)
    return by_address(entry, __builtin_addressof(functor));
  else
    return CladFunction<Call, functor_t<F>, Mode>(entry, nullptr,
                                                  static_cast<F &&>(functor));
}

} // namespace detail

// The plugin finds each call of these functions, and replaces `entry` with that
// of the code that it generates. With `immediate_mode` it may also fill
// `constant`. The first overload takes a function, a static method or a kernel,
// and the second a method. The third takes a functor or a lambda, which must
// have one call operator; a temporary is copied, and any other object is
// remembered by its address.
#define CLAD_DETAIL_REQUEST(name, mode)                                        \
  template <unsigned... Options, class R, class... P,                          \
            class Spec = detail::all_parameters>                               \
  CUDA_HOST_DEVICE constexpr CladFunction<R (*)(P...), std::nullptr_t,         \
                                          detail::mode>                        \
  name(R (*function)(P...), Spec = {}, detail::gradient_entry entry = nullptr, \
       detail::constant_t<detail::mode, R, P...> constant = nullptr) {         \
    detail::require_plugin<R>();                                               \
    return detail::internals::with_primal(                                     \
        CladFunction<R (*)(P...), std::nullptr_t, detail::mode>(entry,         \
                                                                constant),     \
        function);                                                             \
  }                                                                            \
  template <unsigned... Options, class M, class C,                             \
            class Spec = detail::all_parameters>                               \
  CUDA_HOST_DEVICE constexpr CladFunction<M C::*, std::nullptr_t,              \
                                          detail::mode>                        \
  name(M C::*method, Spec = {}, detail::gradient_entry entry = nullptr) {      \
    detail::require_plugin<M>();                                               \
    return detail::internals::with_primal(                                     \
        CladFunction<M C::*, std::nullptr_t, detail::mode>(entry), method);    \
  }                                                                            \
  template <unsigned... Options, class F, class Spec = detail::all_parameters, \
            auto Call = &detail::functor_t<F>::operator()>                     \
  CUDA_HOST_DEVICE constexpr auto name(                                        \
      F &&functor, Spec = {}, detail::gradient_entry entry = nullptr) {        \
    return detail::request_for<detail::mode, decltype(Call)>(                  \
        static_cast<F &&>(functor), entry);                                    \
  }

/// Reverse mode.
CLAD_DETAIL_REQUEST(gradient, gradient_mode)
/// The same, with a bound on the rounding error of the result.
CLAD_DETAIL_REQUEST(estimate_error, error_mode)
/// Forward mode, by one number or with `vector_mode` by several.
CLAD_DETAIL_REQUEST(differentiate, forward_mode<(Options | ... | 0U)>)
/// Forward mode along a direction that the caller gives.
CLAD_DETAIL_REQUEST(jacobian_vector_product, jacobian_product_mode)
/// The derivatives of the buffers that a function writes.
CLAD_DETAIL_REQUEST(jacobian, jacobian_mode)
/// The second derivatives of the result.
CLAD_DETAIL_REQUEST(hessian, hessian_mode)
/// The gradient, and its derivative along a direction that the caller gives.
CLAD_DETAIL_REQUEST(hessian_vector_product, hessian_product_mode)

#undef CLAD_DETAIL_REQUEST

/// The real one would slow down every file.
template <class T = void> bool check_gradient(...) {
  static_assert(detail::never<T>,
                "include clad/Differentiator/CheckGradient.h, and pass a "
                "gradient and its function's arguments");
  return false;
}

} // namespace clad

#include "clad/Differentiator/RestoreMacros.inc"

#endif // CLAD_DIFFERENTIATOR_DIFFERENTIATOR_H
