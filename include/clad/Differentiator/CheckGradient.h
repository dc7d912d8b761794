//===- CheckGradient.h - Compares a gradient with finite differences ------===//
//
// docs/reference/checking.md describes it.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_CHECKGRADIENT_H
#define CLAD_DIFFERENTIATOR_CHECKGRADIENT_H

#include "clad/Differentiator/Differentiator.h"

#include "clad/Differentiator/HideMacros.inc"

#include "clad/Runtime/Check/Launches.h"

namespace clad {
namespace detail::checking {

#ifdef __CUDA__
using file_memory = with_cuda;
#else
using file_memory = without_cuda;
#endif

/// What the caller gives for a parameter of type P.
template <class P, class = void> struct given {
  using type = std::remove_cv_t<std::remove_reference_t<P>>;

  given(const type &object) : object(object) {}

  template <class Memory> argument<Memory> describe() const {
    return {__builtin_addressof(object), sizeof(type),
            std::is_reference_v<P> ? argument<Memory>::reference
                                   : argument<Memory>::value,
            replica<Memory>::template copy_argument<type>};
  }
  /// A parameter by value gets a copy of the copy.
  static decltype(auto) from(void *copy) {
    using passed = std::conditional_t<std::is_reference_v<P>, P, type &>;
    return static_cast<passed>(*static_cast<type *>(copy));
  }
  /// What a gradient's entry and a launch take for it.
  static void *address(void *&copy) { return copy; }

  const type &object;
};

/// For a pointer, it may also be something that has a size.
template <class T> struct given<T *, std::enable_if_t<!std::is_function_v<T>>> {
  template <class A,
            class = std::enable_if_t<!std::is_same_v<std::decay_t<A>, given>>>
  given(A &&buffer) {
    using type = std::remove_reference_t<A>;
    if constexpr (std::is_array_v<type>) {
      first = buffer;
      bytes = sizeof buffer;
    } else if constexpr (is_contiguous<type> &&
                         !std::is_same_v<const type, const T>) {
      first = first_element(buffer);
      bytes = element_count(buffer) * sizeof *first_element(buffer);
    } else if constexpr (std::is_convertible_v<A, const T *>) {
      first = buffer;
    } else {
      static_assert(
          std::is_same_v<const type, const T>,
          "for a pointer, check_gradient takes a pointer, an array, a "
          "vector, a clad::array_ref or the one object itself");
      first = __builtin_addressof(buffer);
      bytes = sizeof buffer;
    }
  }

  template <class Memory> argument<Memory> describe() const {
    return {const_cast<const std::remove_cv_t<T> *>(first), bytes,
            argument<Memory>::pointer,
            replica<Memory>::template copy_argument<T>};
  }
  static T *from(void *copy) { return static_cast<T *>(copy); }
  static void *address(void *&copy) { return static_cast<void *>(&copy); }

  const T *first;
  std::size_t bytes = unknown;
};

/// Anything but a pointer converts as it does in a call.
template <class P>
using parameter =
    std::conditional_t<std::is_pointer_v<P> &&
                           !std::is_function_v<std::remove_pointer_t<P>>,
                       const given<P> &, const std::remove_reference_t<P> &>;

/// R and P are those of the function, with the object first.
template <class Memory, class R, class... P> class check {
  using all = std::index_sequence_for<P...>;

public:
  check(const check_options &options, gradient_info info)
      : options(options), info(info) {}

  template <class F> check_result call(F function, parameter<P>... arguments) {
    if (!info.function)
      return refuse("it is a kernel's; pass the grid and the block first");
    subject<Memory> f = describe(arguments...);
    f.primal = [&](std::vector<void *> copies, double &result) {
      result = invoke(function, copies, all());
      return nullptr;
    };
    f.gradient = [&](std::vector<void *> copies, std::vector<void *> adjoints) {
      int status =
          info.run(addresses(copies, all()).data(), adjoints.data(), nullptr);
      return status ? "the gradient's call failed" : nullptr;
    };
    f.narrow = [&](const std::function<void()> &run_gradient) {
      launch_search<Memory> search(options);
      run_gradient();
      return search.finding();
    };
    return checker<Memory>(f, options).run();
  }

#ifdef __CUDA__
  check_result launch(const void *kernel, dim3 grid, dim3 block,
                      std::size_t shared_bytes, cudaStream_t stream,
                      parameter<P>... arguments) {
    if (info.function)
      return refuse("it is not a kernel's; leave out the grid and the block");
    int device = 0;
    const loaded_kernel *loaded = nullptr;
    cudaError_t status = cudaGetDevice(&device);
    if (status || (status = find_kernel(kernel_of(info), device, loaded)))
      return refuse(cudaGetErrorString(status));
    subject<Memory> f = describe(arguments...);
    f.primal = [&](std::vector<void *> copies, double &) {
      std::vector<void *> list = addresses(copies, all());
      return Memory::reason(
          loaded->plan.is_cooperative
              ? cudaLaunchCooperativeKernel(kernel, grid, block, list.data(),
                                            shared_bytes, stream)
              : cudaLaunchKernel(kernel, grid, block, list.data(), shared_bytes,
                                 stream));
    };
    f.gradient = [&](std::vector<void *> copies, std::vector<void *> adjoints) {
      std::vector<void *> list = addresses(copies, all());
      for (void *&adjoint : adjoints)
        list.push_back(static_cast<void *>(&adjoint));
      if (launch_check(loaded->plan, device, grid, block, list.data())
              .is_backward)
        return "it leaves its seeds; check the same request without the option "
               "'backward'";
      return Memory::reason(launch_gradient(kernel_of(info), grid, block,
                                            shared_bytes, stream, list.data(),
                                            list.size()));
    };
    return checker<Memory>(f, options).run();
  }
  check_result launch(const void *kernel, dim3 grid, dim3 block,
                      parameter<P>... arguments) {
    return launch(kernel, grid, block, 0, nullptr, arguments...);
  }
  /// A literal 0 arrives here as an integer.
  template <class I, std::enable_if_t<std::is_integral_v<I>, int> = 0>
  check_result launch(const void *kernel, dim3 grid, dim3 block,
                      std::size_t shared_bytes, I stream,
                      parameter<P>... arguments) {
    if (stream)
      return refuse("the stream must be a cudaStream_t, or 0");
    return launch(kernel, grid, block, shared_bytes, nullptr, arguments...);
  }
#endif

  check_result refuse(const char *reason) const {
    check_result result;
    result.message = std::string("cannot check ") + info.name + ": " + reason;
    return failure(result, options);
  }

private:
  subject<Memory> describe(parameter<P>... arguments) const {
    subject<Memory> f = {{{given<P>(arguments).template describe<Memory>()...},
                          {},
                          !info.function},
                         info.name,
                         0};
    if constexpr (is_real<value_t<R>>)
      f.epsilon = type_of_real<value_t<R>>().epsilon;
    for (auto [first, bytes] : options.buffers)
      f.buffers.push_back({static_cast<const char *>(first), bytes});
    const char *name = info.parameters, *mark = info.selected;
    for (argument<Memory> &each : f.arguments) {
      each.name.assign(name, std::strcspn(name, ","));
      name += each.name.size() + 1;
      each.is_selected = *mark++ == '1';
      if (each.passing != each.value && each.bytes != unknown)
        f.buffers.push_back(
            {static_cast<const char *>(each.first), each.bytes});
    }
    return f;
  }

  template <class F, std::size_t... I>
  static double invoke(F &function, std::vector<void *> &copies,
                       std::index_sequence<I...>) {
    if constexpr (is_real<value_t<R>>)
      return double(function(given<P>::from(copies[I])...));
    else
      return (void)function(given<P>::from(copies[I])...), 0;
  }

  template <std::size_t... I>
  static std::vector<void *> addresses(std::vector<void *> &copies,
                                       std::index_sequence<I...>) {
    return {given<P>::address(copies[I])...};
  }

  const check_options &options;
  gradient_info info;
};

#define CLAD_DETAIL_ARGUMENTS                                                  \
  "check_gradient takes the function's arguments, and no adjoints; for a "     \
  "kernel, the grid and the block come first"

template <class Memory, class G, class R, class... P, class... A>
check_result start(const check_options &options, const G &gradient,
                   const function_derivative<gradient_mode, R, P...> &,
                   A &&...arguments) {
  check<Memory, R, P...> whole(options, internals::info(gradient));
  if constexpr (sizeof...(A) == sizeof...(P)) {
    return whole.call(internals::primal(gradient),
                      static_cast<A &&>(arguments)...);
  } else {
    static_assert(!std::is_same_v<Memory, without_cuda> &&
                      (sizeof...(A) == sizeof...(P) + 2 ||
                       sizeof...(A) == sizeof...(P) + 4),
                  CLAD_DETAIL_ARGUMENTS);
    return whole.launch(
        reinterpret_cast<const void *>(internals::primal(gradient)),
        static_cast<A &&>(arguments)...);
  }
}

template <class Memory, class F, class Copy, class R, class C, class... P,
          class... A>
check_result start(const check_options &options,
                   const CladFunction<F, Copy, detail::gradient_mode> &gradient,
                   const method_derivative<gradient_mode, R, C, Copy, P...> &,
                   A &&...arguments) {
  static_assert(sizeof...(A) - sizeof...(P) <= 1, CLAD_DETAIL_ARGUMENTS);
  check<Memory, R, C &, P...> whole(options, internals::info(gradient));
  // A functor's request keeps no method.
  auto function = [method = internals::primal(gradient)](C &object,
                                                         auto &&...rest) -> R {
    if constexpr (std::is_invocable_r_v<R, C &, P...>)
      if (!method)
        return object(static_cast<decltype(rest)>(rest)...);
    if constexpr (std::is_invocable_v<F, C &, P...>)
      return (object.*method)(static_cast<decltype(rest)>(rest)...);
    else
      return (std::move(object).*method)(static_cast<decltype(rest)>(rest)...);
  };
  if constexpr (sizeof...(A) > sizeof...(P))
    return whole.call(function, static_cast<A &&>(arguments)...);
  else if (C *object = internals::object(gradient))
    return whole.call(function, *object, static_cast<A &&>(arguments)...);
  else
    return whole.refuse("it has no object; pass one, or call setObject");
}

#undef CLAD_DETAIL_ARGUMENTS

} // namespace detail::checking

/// Compares what \p gradient computes at \p arguments with finite differences
/// of its function. The arguments are those of `execute` or `execute_kernel`
/// without the adjoints. Both run on copies of them.
template <class F, class Copy, class Mode, class... A,
          class Memory = detail::checking::file_memory>
check_result check_gradient(const check_options &options,
                            const CladFunction<F, Copy, Mode> &gradient,
                            A &&...arguments) {
  static_assert(std::is_same_v<Mode, detail::gradient_mode>,
                "check_gradient takes what clad::gradient gives");
  return detail::checking::start<Memory>(options, gradient, gradient,
                                         static_cast<A &&>(arguments)...);
}

template <class F, class Copy, class Mode, class... A,
          class Memory = detail::checking::file_memory>
check_result check_gradient(const CladFunction<F, Copy, Mode> &gradient,
                            A &&...arguments) {
  return check_gradient(check_options(), gradient,
                        static_cast<A &&>(arguments)...);
}

} // namespace clad

#include "clad/Differentiator/RestoreMacros.inc"

#endif // CLAD_DIFFERENTIATOR_CHECKGRADIENT_H
