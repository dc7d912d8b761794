//===- CladFunction.h - The object that a request returns -----------------===//

#ifndef CLAD_DIFFERENTIATOR_CLADFUNCTION_H
#define CLAD_DIFFERENTIATOR_CLADFUNCTION_H

#include "clad/Differentiator/ArrayRef.h"
#include "clad/Differentiator/Modes.h"
#include "clad/Libraries/Intrinsics.h"
#include "clad/Runtime/AdjointLock.h"
#include "clad/Runtime/Runtime.h"
#include "clad/Runtime/Status.h"

#include <utility>

#define CLAD_DETAIL_MISMATCH                                                   \
  "the arguments do not fit the gradient: pass all of the function's "         \
  "arguments, then a pointer to the adjoint of each selected parameter, in "   \
  "the order of the parameters; docs/reference/api.md shows what other "       \
  "derivatives take"

namespace clad {

/// What the derivative of a host function tells besides the adjoints.
template <class Value, class Status> struct outcome {
  /// The function's result, or in forward mode the derivative of that.
  Value value;
  /// 0, or the first error: in CUDA, a cudaError_t.
  Status status;
};
/// A result that is no number is not kept.
template <class Status> struct outcome<void, Status> {
  Status status;
};

namespace detail {

#ifdef __CUDACC__
using status_t = cudaError_t;

inline kernel_entry kernel_of(const gradient_info &info) {
  kernel_entry entry = {info.name, info.plan, {}};
  std::copy(info.kernels, info.kernels + variant_count, entry.kernels);
  return entry;
}

/// The bytes of an adjoint that comes with its size, and otherwise 0.
template <class A> std::size_t bytes_of(const A &adjoint) {
  if constexpr (is_array<A>)
    return adjoint.size() * sizeof *adjoint.data();
  else
    return 0;
}
#else
using status_t = int;
#endif

template <class R> using outcome_t = outcome<number_t<R>, status_t>;

/// Whether this is device code. It is not constexpr, so that a compiler names
/// it when a constant expression asks for a derivative that only exists at run
/// time.
CLAD_DETAIL_INLINE bool needs_immediate_mode_in_a_constexpr_function() {
#ifdef __CUDA_ARCH__
  return true;
#else
  return false;
#endif
}

/// For generated code that this pass over the file does not compile.
CUDA_HOST_DEVICE inline gradient_info no_entry() { return {}; }

/// The derivative as a constexpr function.
template <class Mode, class R, class... P>
using constant_t = typename Mode::template pointer<R, P...>;

/// Whether \p argument, for a parameter of type P, leads to \p adjoint.
template <class P, class T> bool is_same_memory(T &argument, void *adjoint) {
  if constexpr (std::is_pointer_v<P> &&
                !std::is_function_v<std::remove_pointer_t<P>>)
    return adjoint && argument == adjoint;
  else if constexpr (std::is_reference_v<P> && !std::is_function_v<T>)
    return address_of(argument) == adjoint;
  else
    return false;
}

/// What all derivatives have. P are the parameters, the object first.
template <class Mode, class R, class... P> class derivative_base {
public:
  using pointer = typename Mode::template pointer<R, P...>;

  CUDA_HOST_DEVICE constexpr explicit derivative_base(gradient_entry entry,
                                                      bool is_constant = false)
      : entry(entry),
        made_on_device(!is_constant &&
                       needs_immediate_mode_in_a_constexpr_function()) {}

  /// The source of the derivative.
  const char *getCode() const { return info().code; }
  void dump() const { std::printf("The code is: \n%s\n", getCode()); }
  /// Null for a kernel, which only execute_kernel can launch.
  pointer getFunctionPtr() const { return bits_as<pointer>(info().function); }

protected:
  using list = typename Mode::template list<R, P...>;
  using result = typename Mode::template result<R>;
  template <class... A>
  using if_launch_takes =
      std::enable_if_t<sizeof...(A) != 0 && list::template fits<A...>(), int>;
  template <class... A>
  using if_call_takes =
      std::enable_if_t<(sizeof...(A) != 0) == Mode::call_takes_more &&
                           list::template fits<A...>(),
                       int>;

  gradient_info info() const {
    if (entry && !made_on_device)
      return entry();
    std::fputs("clad: no gradient was generated; call clad::gradient directly, "
               "in a file that is compiled with the plugin\n",
               stderr);
    __builtin_abort();
  }

  /// What cudaErrorInvalidValue is.
  static constexpr int misuse = 1;

  /// Stores what the derivative gives in \p value, and returns the status.
  template <class... A>
  int call(void *value, P &&...arguments, A &&...adjoints) const {
    if constexpr (std::is_same_v<Mode, jacobian_mode> &&
                  (is_row<std::decay_t<A>> || ...))
      return call(value, static_cast<P &&>(arguments)...,
                  as_matrix(adjoints)...);
    void *addresses[] = {address_of(arguments)..., nullptr};
    if constexpr ((std::is_pointer_v<std::decay_t<A>> && ...))
      if (untraced::derivative_order())
        return untraced::call_derivative(entry, value, addresses, adjoints...);
    list bound;
    const gradient_info info = this->info();
    if (!info.function) {
      std::printf("Use execute_kernel() for global CUDA kernels\n");
      return misuse;
    }
    if (!bound.bind(info, Mode::noun, static_cast<A &&>(adjoints)...))
      return misuse;
    constexpr bool takes_adjoints =
        std::is_same_v<Mode, gradient_mode> || std::is_same_v<Mode, error_mode>;
    if (takes_adjoints && is_own_adjoint(info, bound, arguments...))
      return misuse;
    adjoint_lock<takes_adjoints ? sizeof...(A) : 0> lock(bound.pointers);
    return run_on_host(addresses, bound.pointers, value);
  }

  /// Whether one of the \p arguments is, which it then reports.
  static bool is_own_adjoint(const gradient_info &info, const list &bound,
                             P &...arguments) {
    [[maybe_unused]] unsigned position = 0, rank = 0;
    bool is_found = ((info.selected[position++] == '1' &&
                      is_same_memory<P>(arguments, bound.pointers[rank++])) ||
                     ...);
    if (is_found)
      std::fprintf(stderr,
                   "clad: adjoint %u of %s is its own argument; give it a "
                   "zeroed buffer of its own\n",
                   rank, info.name);
    return is_found;
  }

  int run_on_host(void *const *arguments, void *const *adjoints,
                  void *value) const {
    int outer = exchange(&host_status(), 0);
    int status = info().run(arguments, adjoints, value);
    int noted = exchange(&host_status(), outer);
    return status ? status : noted;
  }

#ifdef __CUDA__
  __device__ __forceinline__ gradient_info info() const {
    if (!made_on_device)
      stop_kernel("clad::gradient", "a gradient that was made on the host "
                                    "cannot run in a kernel; request it there");
    if (!entry)
      stop_kernel("clad::gradient",
                  "no gradient was generated for the device; request that of a "
                  "device function, in code marked __device__");
    return entry();
  }

  template <class... A>
  __device__ __forceinline__ int call(void *value, P &&...arguments,
                                      A &&...adjoints) const {
    void *addresses[] = {address_of(arguments)..., nullptr};
    if constexpr ((std::is_pointer_v<std::decay_t<A>> && ...))
      if (untraced::derivative_order())
        return untraced::call_derivative(entry, value, addresses, adjoints...);
    const gradient_info info = this->info();
    list bound;
    bound.bind(info, nullptr, static_cast<A &&>(adjoints)...);
    return info.run(addresses, bound.pointers, value);
  }
#endif

private:
  gradient_entry entry;
  /// Each side can only call its own entry.
  bool made_on_device;
};

/// Takes what a call gives, and makes of it the result of `execute`.
template <class T> struct returned {
  storage<T> room = {};

  CLAD_DETAIL_INLINE void *place() { return room.get(); }
  CLAD_DETAIL_INLINE T after([[maybe_unused]] int status) {
    if constexpr (std::is_floating_point_v<T>)
      if (status != 0)
        return not_a_number<T>();
    return *room.get();
  }
};
template <> struct returned<void> {
  CLAD_DETAIL_INLINE void *place() { return nullptr; }
  CLAD_DETAIL_INLINE void after(int) {}
};
/// The same for `evaluate`.
template <class T> struct returned<outcome<T, status_t>> {
  outcome<T, status_t> whole = {};

  CLAD_DETAIL_INLINE void *place() {
    return std::is_void_v<T> ? nullptr : &whole; // The value is first.
  }
  CLAD_DETAIL_INLINE outcome<T, status_t> after(int status) {
    whole.status = static_cast<status_t>(status);
    return whole;
  }
};

template <class Mode, class R, class... P>
class function_derivative : public derivative_base<Mode, R, P...> {
  using base = derivative_base<Mode, R, P...>;
  using typename base::result;
  using report = outcome_t<typename Mode::template reported<R>>;

public:
  CUDA_HOST_DEVICE constexpr explicit function_derivative(
      gradient_entry entry, typename base::pointer constant = nullptr)
      : base(entry, constant != nullptr), constant(constant) {}

  /// Runs the function and its derivative.
  template <class... A, typename base::template if_call_takes<A...> = 0>
  CLAD_DETAIL_INLINE constexpr result execute(P... arguments,
                                              A &&...adjoints) const {
    if constexpr (!Mode::call_takes_more)
      if (__builtin_is_constant_evaluated())
        return constant(static_cast<P &&>(arguments)...);
    return run<result>(static_cast<P &&>(arguments)...,
                       static_cast<A &&>(adjoints)...);
  }
  template <class T = void> result execute(...) const {
    static_assert(never<T>, CLAD_DETAIL_MISMATCH);
    __builtin_unreachable();
  }

  /// The same, and gives a value and the status.
  template <class... A, typename base::template if_call_takes<A...> = 0>
  CLAD_DETAIL_INLINE report evaluate(P... arguments, A &&...adjoints) const {
    return run<report>(static_cast<P &&>(arguments)...,
                       static_cast<A &&>(adjoints)...);
  }
  template <class T = void> report evaluate(...) const {
    static_assert(never<T>, CLAD_DETAIL_MISMATCH);
    return {};
  }

#ifdef __CUDACC__
  /// Launches the derivative of a kernel, asynchronously.
  template <class... A, typename base::template if_launch_takes<A...> = 0>
  cudaError_t execute_kernel(dim3 grid, dim3 block, std::size_t shared_bytes,
                             cudaStream_t stream, P... arguments,
                             A &&...adjoints) const {
    const gradient_info info = this->info();
    if (info.function) {
      std::printf("Use execute() for non-global CUDA kernels\n");
      return cudaErrorInvalidDeviceFunction;
    }
    typename base::list bound;
    if (!bound.bind(info, Mode::noun, static_cast<A &&>(adjoints)...))
      return cudaErrorInvalidValue;
    Mode::prepare_launch(bound.pointers, bound.count, shared_bytes);
    void *addresses[sizeof...(P) + sizeof...(A)] = {address_of(arguments)...};
    for (unsigned i = 0; i < bound.count; ++i)
      addresses[sizeof...(P) + i] = &bound.pointers[i];
    const std::size_t sizes[] = {never<P>..., bytes_of(adjoints)...};
    return launch_gradient(kernel_of(info), grid, block, shared_bytes, stream,
                           addresses, sizeof...(P) + sizeof...(A),
                           {nullptr, nullptr, sizes});
  }
  template <class... A, typename base::template if_launch_takes<A...> = 0>
  cudaError_t execute_kernel(dim3 grid, dim3 block, P... arguments,
                             A &&...adjoints) const {
    return execute_kernel(grid, block, std::size_t(0), cudaStream_t(),
                          static_cast<P &&>(arguments)...,
                          static_cast<A &&>(adjoints)...);
  }
  template <class T = void> cudaError_t execute_kernel(...) const {
    static_assert(never<T>, CLAD_DETAIL_MISMATCH);
    return cudaErrorInvalidValue;
  }
#endif

private:
  template <class T, class... A>
  CLAD_DETAIL_INLINE T run(A &&...arguments) const {
    returned<T> given;
    return given.after(
        this->call(given.place(), static_cast<A &&>(arguments)...));
  }

  typename base::pointer constant;
};

/// C is the class, const if the method is. Copy is the type of a functor that
/// was a temporary and is kept here, or std::nullptr_t.
template <class Mode, class R, class C, class Copy, class... P>
class method_derivative : public derivative_base<Mode, R, C &, P...> {
  using base = derivative_base<Mode, R, C &, P...>;
  using typename base::result;
  using report = outcome_t<typename Mode::template reported<R>>;
  /// A call without arguments would fit the overloads that report a mismatch
  /// just as well as the right one.
  template <class T>
  using if_call_needs_any =
      std::enable_if_t<never<T> || sizeof...(P) != 0 || Mode::call_takes_more,
                       int>;

public:
  CUDA_HOST_DEVICE constexpr explicit method_derivative(gradient_entry entry,
                                                        C *object = nullptr,
                                                        Copy copy = {})
      : base(entry), stored(object), copy(static_cast<Copy &&>(copy)) {}

  CUDA_HOST_DEVICE void setObject(C *object) { stored = object; }
  CUDA_HOST_DEVICE void setObject(C &object) {
    stored = __builtin_addressof(object);
  }
  CUDA_HOST_DEVICE void clearObject() { stored = nullptr; }

  /// Runs the method of \p object and its derivative.
  template <class... A, typename base::template if_call_takes<A...> = 0>
  CLAD_DETAIL_INLINE constexpr result execute(C &object, P... arguments,
                                              A &&...adjoints) const {
    return run<result>(__builtin_addressof(object),
                       static_cast<P &&>(arguments)...,
                       static_cast<A &&>(adjoints)...);
  }
  template <class... A, typename base::template if_call_takes<A...> = 0>
  CLAD_DETAIL_INLINE constexpr result execute(C &&object, P... arguments,
                                              A &&...adjoints) const {
    return execute(object, static_cast<P &&>(arguments)...,
                   static_cast<A &&>(adjoints)...);
  }

  /// The same for the stored object.
  template <class... A, typename base::template if_call_takes<A...> = 0>
  CLAD_DETAIL_INLINE constexpr result execute(P... arguments,
                                              A &&...adjoints) const {
    return run<result>(own_object(), static_cast<P &&>(arguments)...,
                       static_cast<A &&>(adjoints)...);
  }
  template <class T = void, if_call_needs_any<T> = 0>
  result execute(...) const {
    static_assert(never<T>, CLAD_DETAIL_MISMATCH);
    __builtin_unreachable();
  }

  /// The same two, which give a value and the status.
  template <class... A, typename base::template if_call_takes<A...> = 0>
  CLAD_DETAIL_INLINE report evaluate(C &object, P... arguments,
                                     A &&...adjoints) const {
    return run<report>(__builtin_addressof(object),
                       static_cast<P &&>(arguments)...,
                       static_cast<A &&>(adjoints)...);
  }
  template <class... A, typename base::template if_call_takes<A...> = 0>
  CLAD_DETAIL_INLINE report evaluate(P... arguments, A &&...adjoints) const {
    return run<report>(own_object(), static_cast<P &&>(arguments)...,
                       static_cast<A &&>(adjoints)...);
  }
  template <class T = void, if_call_needs_any<T> = 0>
  report evaluate(...) const {
    static_assert(never<T>, CLAD_DETAIL_MISMATCH);
    return {};
  }

protected:
  CLAD_DETAIL_INLINE C *own_object() const {
    if constexpr (std::is_null_pointer_v<Copy>)
      return stored;
    else
      return stored ? stored : __builtin_addressof(copy);
  }

private:
  template <class T, class... A>
  CLAD_DETAIL_INLINE T run(C *object, A &&...arguments) const {
    returned<T> given;
    if (object)
      return given.after(
          this->call(given.place(), *object, static_cast<A &&>(arguments)...));
    report_no_object(this->info().name);
    return given.after(base::misuse);
  }

  C *stored;
  mutable Copy copy;
};

// Only their result types are used. Deduction sees through noexcept.
template <class Mode, class Copy, class R, class... P>
function_derivative<Mode, R, P...> derivative_of(R (*)(P...));
#define CLAD_DETAIL_METHOD(qualifiers, reference)                              \
  template <class Mode, class Copy, class R, class C, class... P>              \
  method_derivative<Mode, R, qualifiers C, Copy, P...> derivative_of(          \
      R (C::*)(P...) qualifiers reference);
#define CLAD_DETAIL_METHODS(qualifiers)                                        \
  CLAD_DETAIL_METHOD(qualifiers, )                                             \
  CLAD_DETAIL_METHOD(qualifiers, &)                                            \
  CLAD_DETAIL_METHOD(qualifiers, &&)
CLAD_DETAIL_METHODS()
CLAD_DETAIL_METHODS(const)
CLAD_DETAIL_METHODS(volatile)
CLAD_DETAIL_METHODS(const volatile)
#undef CLAD_DETAIL_METHODS
#undef CLAD_DETAIL_METHOD

template <class F, class Copy, class Mode>
using derivative_t = decltype(derivative_of<Mode, Copy>(std::declval<F>()));

/// What check_gradient needs of a CladFunction.
struct internals {
  template <class G, class F>
  CUDA_HOST_DEVICE static constexpr G with_primal(G derivative, F primal) {
    derivative.primal = primal;
    return derivative;
  }
  template <class G> static auto primal(const G &of) { return of.primal; }
  template <class G> static gradient_info info(const G &of) {
    return of.info();
  }
  template <class G> static auto *object(const G &of) {
    return of.own_object();
  }
};

} // namespace detail

/// A derivative of a function whose address has the type F. Without more, it is
/// one that is called as that function is.
template <class F, class Copy = std::nullptr_t,
          class Mode = detail::derivative_mode>
class CladFunction : public detail::derivative_t<F, Copy, Mode> {
  using base = detail::derivative_t<F, Copy, Mode>;

public:
  // nvcc crashes on inherited constructors.
  template <class... A>
  CUDA_HOST_DEVICE constexpr explicit CladFunction(detail::gradient_entry entry,
                                                   A &&...others)
      : base(entry, static_cast<A &&>(others)...) {}

  template <class... A>
  CLAD_DETAIL_INLINE constexpr auto operator()(A &&...arguments) const {
    return this->execute(static_cast<A &&>(arguments)...);
  }

private:
  friend struct detail::internals;
  /// Null for a functor.
  F primal = nullptr;
};

} // namespace clad

#undef CLAD_DETAIL_MISMATCH

#endif // CLAD_DIFFERENTIATOR_CLADFUNCTION_H
