//===- Operator.cuh - The entry of an operator's library --------*- C++ -*-===//

#ifndef CLAD_OPERATOR_OPERATOR_CUH
#define CLAD_OPERATOR_OPERATOR_CUH

#include "clad/Operator/Call.cuh"

#include <exception>

namespace clad::detail {

/// The host function F, with its result as a last output.
template <class R, class... P> auto signature_of(R (*)(P...)) -> R (*)(P...);
template <auto F, class = decltype(signature_of(F))> struct with_result;
template <auto F, class R, class... P> struct with_result<F, R (*)(P...)> {
  static void call(P... arguments, R *result) {
    R value = F(arguments...);
    (void)cudaMemcpy(result, &value, sizeof value, cudaMemcpyHostToDevice);
  }
};

template <class R, class... P, std::size_t... I>
void call_with(R (*function)(P...), void *const *arguments,
               std::index_sequence<I...>) {
  function(*static_cast<P *>(arguments[I])...);
}
template <class R, class... P>
void call_with(R (*function)(P...), void *const *arguments) {
  call_with(function, arguments, std::index_sequence_for<P...>());
}

/// \p product is a Hessian's, or is left out.
template <auto F, bool IsKernel, class G, class... H>
operator_code code_of(const G &gradient, const H &...product) {
  operator_code code = {nullptr, nullptr, internals::info(gradient), {}};
  if constexpr (IsKernel) {
    code.kernel = reinterpret_cast<const void *>(internals::primal(gradient));
    code.launch = launch_gradient<>;
  } else {
    code.function = [](void *const *arguments) { call_with(F, arguments); };
  }
  ((code.product = internals::info(product)), ...);
  return code;
}

/// Gives null, or what went wrong.
inline const char *run_operator(const operator_code &code, int stage,
                                const long long *constants,
                                void *const *buffers, void *stream,
                                int device) {
  thread_local std::string message;
  try {
    device_guard guard;
    operator_call call(code, constants, buffers,
                       static_cast<cudaStream_t>(stream));
    cudaError_t status =
        device == any_device ? cudaSuccess : select_device(device);
    if (status == cudaSuccess)
      status = call.run(static_cast<operator_call::stage>(stage));
    if (status == cudaSuccess)
      return nullptr;
    cudaGetLastError();
    message = call.problem.empty() ? cudaGetErrorString(status) : call.problem;
  } catch (const std::exception &failure) {
    message = failure.what();
  }
  return message.c_str();
}

} // namespace clad::detail

#endif // CLAD_OPERATOR_OPERATOR_CUH
