//===- Adjoints.h - Checks the adjoint arguments of a call ----------------===//
//
// The spec is a string, so a gradient's type cannot say which parameters are
// selected. The compiler checks that the adjoints fit some selection, and the
// call checks that they fit the requested one. So it is with what the other
// derivatives take after the function's arguments.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_ADJOINTS_H
#define CLAD_DIFFERENTIATOR_ADJOINTS_H

#include "clad/Differentiator/GeneratedCode.h"
#include "clad/Differentiator/Matrix.h"
#include "clad/Runtime/Scalars.h"

#include <cstdio>
#include <type_traits>

namespace clad::detail {

template <class...> inline constexpr bool never = false;

template <class T> struct without_const {
  using type = T;
};
template <class T> struct without_const<T *> {
  using type = typename without_const<std::remove_cv_t<T>>::type *;
};

/// What the adjoint of a parameter of type P points to.
template <class P>
using adjoint_element_t = std::remove_cv_t<std::conditional_t<
    std::is_pointer_v<P> && !std::is_function_v<std::remove_pointer_t<P>>,
    std::remove_pointer_t<P>, std::remove_reference_t<P>>>;

template <class A, class First, class Otherwise = void>
using first_fit_t =
    std::conditional_t<std::is_convertible_v<A, First>, First, Otherwise>;

/// A, if it points to a Kokkos::View that is laid out as the View V of constant
/// elements is. Otherwise void.
template <class V, class A, class = void> struct writable_view {
  using type = void;
};
template <class V, class W>
struct writable_view<
    V, W *,
    std::enable_if_t<
        std::is_same_v<typename V::data_type, typename W::const_data_type> &&
        std::is_same_v<typename V::array_layout, typename W::array_layout> &&
        std::is_same_v<typename V::memory_space, typename W::memory_space> &&
        sizeof(V) == sizeof(W)>> {
  using type = W *;
};

/// The place of the adjoint of a parameter of type P.
template <class P> struct slot {
  using same = adjoint_element_t<P> *;
  /// The pointer to which A converts, or void. `const T **` takes both itself
  /// and `T **`, though neither converts to the other.
  template <class A>
  using pointer =
      first_fit_t<A, typename without_const<same>::type,
                  first_fit_t<A, same,
                              typename writable_view<adjoint_element_t<P>,
                                                     std::decay_t<A>>::type>>;
  /// A null pointer argument has a null adjoint.
  static constexpr bool may_be_null = std::is_pointer_v<P>;
};

/// A tangent, which may be const if the function cannot change its primal.
template <class P> struct tangent_slot : slot<P> {
  static constexpr bool is_read_only =
      !(std::is_pointer_v<P> || std::is_reference_v<P>) ||
      std::is_const_v<std::remove_pointer_t<std::remove_reference_t<P>>>;
  template <class A, class Writable = typename slot<P>::template pointer<A>>
  using pointer =
      std::conditional_t<std::is_void_v<Writable> && is_read_only,
                         first_fit_t<A, const adjoint_element_t<P> *>,
                         Writable>;
};

/// Stands for an array that takes the one row of an output by reference.
template <class T> struct row_matrix {
  array<T> *row;
  matrix<T> whole{1, 1};

  ~row_matrix() {
    *row = array<T>(whole.cols());
    for (std::size_t i = 0; i < whole.cols(); ++i)
      (*row)[i] = whole(0, i);
  }
  operator matrix<T> *() { return &whole; }
};
template <class A> inline constexpr bool is_row = false;
template <class T> inline constexpr bool is_row<array<T> *> = true;
template <class T> row_matrix<T> as_matrix(array<T> *row) { return {row}; }
template <class T> matrix<T> *as_matrix(matrix<T> *whole) { return whole; }

template <class P> struct matrix_slot {
  template <class A>
  using pointer = first_fit_t<
      A, matrix<adjoint_element_t<P>> *,
      std::conditional_t<std::is_reference_v<P>,
                         first_fit_t<A, array<adjoint_element_t<P>> *>, void>>;
  static constexpr bool may_be_null = false;
};

/// A `double &`, which is passed on by its address.
struct error_slot {
  template <class A>
  using pointer =
      std::conditional_t<std::is_same_v<A, double &>, double *, void>;
  static constexpr bool may_be_null = false;
};

inline void report_count(const char *name, const char *noun, unsigned expected,
                         unsigned given) {
  std::fprintf(stderr, "clad: %s takes %u %s%s, but was given %u\n", name,
               expected, noun, expected == 1 ? "" : "s", given);
}
inline void report_adjoint(const char *name, const char *noun, unsigned number,
                           bool is_null) {
  std::fprintf(stderr, "clad: %s %u of %s %s%s\n", noun, number, name,
               is_null ? "is null"
                       : "does not have the type of its parameter's ",
               is_null ? "" : noun);
}
inline void report_no_object(const char *name) {
  std::fprintf(stderr, "clad: %s has no object; pass one, or call setObject\n",
               name);
}

#ifdef __CUDA__
// A thread has nobody to return a status to, so a mistake stops its kernel.
[[noreturn]] __device__ inline void stop_kernel(const char *name,
                                                const char *problem) {
  __assert_fail(problem, "clad", 0, name);
  __builtin_trap();
}
__device__ inline void report_count(const char *name, const char *, unsigned,
                                    unsigned) {
  stop_kernel(name,
              "the gradient takes one adjoint for each selected parameter");
}
__device__ inline void report_adjoint(const char *name, const char *, unsigned,
                                      bool) {
  stop_kernel(
      name, "an adjoint is null, or does not have the type of its parameter's");
}
__device__ inline void report_no_object(const char *name) {
  stop_kernel(name, "the gradient has no object; pass one, or call setObject");
}
#endif

/// What a call passes after the arguments, given the places that it may fill.
template <class... Slot> class adjoint_list {
public:
  /// Whether A fit some of the places, in order.
  template <class... A> static constexpr bool fits() {
    [[maybe_unused]] unsigned next = 0;
    return (skip_to_fit<A>(next) && ...);
  }

  /// Converts what goes into the selected places, or reports why not. It has no
  /// loops, so that nothing is left of it once \p info is known.
  template <class... A>
  CLAD_DETAIL_INLINE bool bind(const gradient_info &info,
                               [[maybe_unused]] const char *noun,
                               A &&...adjoints) {
    const unsigned needed = count_of(info, '1');
    const unsigned most = needed + count_of(info, '?');
    takes_optional = sizeof...(A) != needed;
    if (!takes_optional || sizeof...(A) == most)
      return (bind_next(info, noun, static_cast<A &&>(adjoints)) && ...);
    report_count(info.name, noun, most, sizeof...(A));
    return false;
  }

  /// The adjoints, and then nulls.
  void *pointers[sizeof...(Slot) + 1] = {};
  unsigned count = 0;

private:
  template <class A> static constexpr bool skip_to_fit(unsigned &next) {
    constexpr bool fit[] = {
        !std::is_void_v<typename Slot::template pointer<A>>..., true};
    while (next < sizeof...(Slot) && !fit[next])
      ++next;
    return next++ < sizeof...(Slot);
  }

  CLAD_DETAIL_INLINE static unsigned
  count_of([[maybe_unused]] const gradient_info &info,
           [[maybe_unused]] char mark) {
    [[maybe_unused]] unsigned found = 0, position = 0;
    ((found += !never<Slot> && info.selected[position++] == mark), ...);
    return found;
  }

  template <class A>
  CLAD_DETAIL_INLINE bool bind_next(const gradient_info &info, const char *noun,
                                    A &&adjoint) {
    unsigned position = 0, rank = 0;
    bool is_bound = true;
    ((is_bound &= offer<Slot>(info.name, noun, info.selected[position++], rank,
                              static_cast<A &&>(adjoint))),
     ...);
    ++given;
    return is_bound;
  }

  /// Takes \p adjoint if this is its place.
  template <class Place, class A>
  CLAD_DETAIL_INLINE bool offer(const char *name, const char *noun, char mark,
                                unsigned &rank, A &&adjoint) {
    using pointer = typename Place::template pointer<A>;
    if (mark == '0' || (mark == '?' && !takes_optional) || rank++ != given ||
        mark == '?')
      return true;
    if constexpr (std::is_same_v<Place, error_slot> &&
                  !std::is_void_v<pointer>) {
      pointers[count++] = &adjoint;
      return true;
    } else if constexpr (!std::is_void_v<pointer>) {
      pointer converted = static_cast<A &&>(adjoint);
      pointers[count++] = (void *)converted;
      if (converted || Place::may_be_null)
        return true;
    }
    report_adjoint(name, noun, given + 1, !std::is_void_v<pointer>);
    return false;
  }

  unsigned given = 0;
  bool takes_optional = false;
};

} // namespace clad::detail

#endif // CLAD_DIFFERENTIATOR_ADJOINTS_H
