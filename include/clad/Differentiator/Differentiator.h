//===- Differentiator.h - The interface of Clad ---------------------------===//
//
// The one header that a program includes. docs/api.md describes it.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_DIFFERENTIATOR_H
#define CLAD_DIFFERENTIATOR_DIFFERENTIATOR_H

#include "clad/Differentiator/CladConfig.h"
#include "clad/Differentiator/CladFunction.h"
#include "clad/Differentiator/GeneratedCode.h"
#include "clad/Runtime/Runtime.h"

// Programs written for Clad rely on getting these from here.
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstring>
#include <functional>

namespace clad {
namespace detail {

/// The spec that was left out.
struct all_parameters {};

/// The class of a functor that is given as an object or by its address.
template <class F>
using functor_t =
    std::remove_cv_t<std::remove_pointer_t<std::remove_reference_t<F>>>;

template <class F> constexpr void require_plugin() {
#ifndef __CLAD__
  static_assert(never<F>, "clad::gradient needs the Clad plugin; compile with "
                          "-fplugin=clad.so");
#endif
}

} // namespace detail

// The plugin finds each call of these functions, and replaces its last argument
// with the entry of the code that it generates.

/// The gradient of a function, a static method or a kernel.
template <unsigned... Options, class R, class... P,
          class Spec = detail::all_parameters>
CUDA_HOST_DEVICE CladFunction<R (*)(P...)>
gradient(R (*)(P...), Spec = {}, detail::gradient_entry entry = nullptr) {
  detail::require_plugin<R>();
  return CladFunction<R (*)(P...)>(entry);
}

/// The gradient of a method.
template <unsigned... Options, class M, class C,
          class Spec = detail::all_parameters>
CUDA_HOST_DEVICE CladFunction<M C::*>
gradient(M C::*, Spec = {}, detail::gradient_entry entry = nullptr) {
  detail::require_plugin<M>();
  return CladFunction<M C::*>(entry);
}

/// The gradient of a functor or a lambda, which must have one call operator.
/// A temporary is copied; any other object is remembered by its address.
template <unsigned... Options, class F, class Spec = detail::all_parameters,
          auto Call = &detail::functor_t<F>::operator()>
CUDA_HOST_DEVICE auto gradient(F &&functor, Spec = {},
                               detail::gradient_entry entry = nullptr) {
  detail::require_plugin<F>();
  if constexpr (std::is_pointer_v<std::remove_reference_t<F>>)
    return CladFunction<decltype(Call)>(entry, functor);
  else if constexpr (std::is_lvalue_reference_v<F>)
    return CladFunction<decltype(Call)>(entry, __builtin_addressof(functor));
  else
    return CladFunction<decltype(Call), detail::functor_t<F>>(
        entry, nullptr, static_cast<F &&>(functor));
}

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_DIFFERENTIATOR_H
