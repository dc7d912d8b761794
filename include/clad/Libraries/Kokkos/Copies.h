//===- Copies.h - Copies of Views, as parallel loops ------------*- C++ -*-===//
//
// The plugin lowers this code, which never runs as it stands. All that it knows
// of Kokkos's patterns is the functions of `steps`.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_COPIES_H
#define CLAD_LIBRARIES_KOKKOS_COPIES_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Loops.h"
#include "clad/Runtime/Reach.h"

namespace clad::detail::kokkos {

namespace steps {

/// Runs `body(indices...)` under \p policy, and sums what that returns. With
/// IsOneToOne, no two iterations touch the same cell of a View.
template <bool IsOneToOne, class Result = void, class Policy, class Body>
Result launch(const Policy &, const Body &) {
  std::abort();
}

/// The 0 that a sum starts from. The plugin checks that it is only added to.
template <class T> KOKKOS_INLINE_FUNCTION T identity() { return 0; }

/// Copies bytes between memory spaces. Nothing else may read \p from.
inline void transfer(void *to, const void *from, std::size_t bytes) {
  kokkos::transfer(to, from, bytes);
}

} // namespace steps

/// These run once, and have nothing to do with derivatives.
namespace untraced {

inline void fence() { Kokkos::fence(); }

[[noreturn]] inline void refuse_extents() {
  throw std::runtime_error(
      "Kokkos::deep_copy: the extents of the Views differ");
}

template <class Policy> long lower(const Policy &policy, std::size_t d) {
  return box<Policy>::lower(policy, d);
}
template <class Policy> long extent(const Policy &policy, std::size_t d) {
  return box<Policy>::extent(policy, d);
}

} // namespace untraced

template <class Space> using range = Kokkos::RangePolicy<Space>;
template <class T, class Memory> using buffer = Kokkos::View<T *, Memory>;

template <class T>
inline constexpr bool is_view = Kokkos::is_view<std::remove_cv_t<T>>::value;
template <class Space, class View>
inline constexpr bool reaches =
    Kokkos::SpaceAccessibility<Space, typename View::memory_space>::accessible;
template <class View>
inline constexpr std::size_t rank_of = View::traits::dimension::rank;

template <class T, class Memory> buffer<T, Memory> uninitialised(long size) {
  return buffer<T, Memory>(
      Kokkos::view_alloc(std::string("clad"), Kokkos::WithoutInitializing),
      size);
}

/// Numbers the cells of a box, in the order in which a Layout keeps them.
template <class Layout, class Dimensions> struct cells;
template <class Layout, std::size_t... D>
struct cells<Layout, std::index_sequence<D...>> {
  static constexpr std::size_t rank = sizeof...(D);
  template <std::size_t Step>
  static constexpr std::size_t dimension =
      std::is_same_v<Layout, Kokkos::LayoutLeft> ? Step : rank - 1 - Step;

  /// The box that both Views have.
  template <class A, class B>
  cells(const A &a, const B &b)
      : extents{static_cast<long>(min(a.extent(D), b.extent(D)))...} {}

  long size() const { return (1L * ... * extents[D]); }

  /// Whether each cell of \p view lies at its own number.
  template <class View> bool is_dense(const View &view) const {
    [[maybe_unused]] long next = 1;
    return (true && ... &&
            (static_cast<long>(view.stride(dimension<D>)) ==
             std::exchange(next, next * extents[dimension<D>])));
  }

  template <class View>
  KOKKOS_INLINE_FUNCTION long offset(const View &view, long number,
                                     bool dense) const {
    long sum = 0;
    if (rank > 1 && dense)
      return number;
    ((sum += (D + 1 == rank ? number : number % extents[dimension<D>]) *
             static_cast<long>(view.stride(dimension<D>)),
      number /= D + 1 == rank ? 1 : extents[dimension<D>]),
     ...);
    return sum;
  }

  long extents[rank + 1];
};

template <class View>
using cells_of =
    cells<typename View::array_layout, std::make_index_sequence<rank_of<View>>>;

template <class Space, class View, class T>
void fill(const Space &space, const View &to, const T &value) {
  const cells_of<View> all(to, to);
  const bool dense = all.is_dense(to);
  steps::launch<true>(range<Space>(space, 0, all.size()), [=](long i) {
    to.data()[all.offset(to, i, dense)] = value;
  });
}

/// Copies the cells that both Views have. \p space must reach them.
template <class Space, class To, class From>
void copy_within(const Space &space, const To &to, const From &from) {
  const cells_of<To> all(to, from);
  const bool dense = all.is_dense(to) && all.is_dense(from);
  const range<Space> policy(space, 0, all.size());
  auto body = [=](long i) {
    to.data()[all.offset(to, i, dense)] =
        from.data()[all.offset(from, i, dense)];
  };
  // Strides can give one cell many indices.
  steps::launch<
      !std::is_same_v<typename From::array_layout, Kokkos::LayoutStride>>(
      policy, body);
}

/// The same between spaces that do not reach each other. The bytes go from one
/// new buffer to another, so their adjoints can simply go back.
template <class To, class From>
void copy_across(const To &to, const From &from) {
  using T = typename To::non_const_value_type;
  const cells_of<To> all(to, from);
  const bool dense = all.is_dense(to) && all.is_dense(from);
  auto sent = uninitialised<T, typename From::memory_space>(all.size());
  auto received = uninitialised<T, typename To::memory_space>(all.size());
  steps::launch<
      !std::is_same_v<typename From::array_layout, Kokkos::LayoutStride>>(
      range<typename From::execution_space>(0, all.size()),
      [=](long i) { sent(i) = from.data()[all.offset(from, i, dense)]; });
  steps::transfer(received.data(), sent.data(), all.size() * sizeof(T));
  steps::launch<true>(
      range<typename To::execution_space>(0, all.size()),
      [=](long i) { to.data()[all.offset(to, i, dense)] = received(i); });
}

template <class To, class From> void remap(const To &to, const From &from) {
  untraced::fence();
  if constexpr (reaches<typename To::execution_space, From>)
    kokkos::copy_within(typename To::execution_space(), to, from);
  else if constexpr (reaches<typename From::execution_space, To>)
    kokkos::copy_within(typename From::execution_space(), to, from);
  else
    kokkos::copy_across(to, from);
  untraced::fence();
}

/// Whether a copy has anything to do.
template <class To, class From, std::size_t... D>
bool differ(const To &to, const From &from, std::index_sequence<D...>) {
  if ((false || ... || (to.extent(D) != from.extent(D))))
    untraced::refuse_extents();
  return static_cast<const void *>(to.data()) != from.data() ||
         (false || ... || (to.stride(D) != from.stride(D)));
}

template <class To, class From> void copy(To &to, const From &from) {
  if constexpr (!is_view<To>) {
    kokkos::remap(Kokkos::View<To, Kokkos::HostSpace>(&to), from);
  } else if constexpr (!is_view<From>) {
    untraced::fence();
    kokkos::fill(typename To::execution_space(), to, from);
    untraced::fence();
  } else if (kokkos::differ(to, from,
                            std::make_index_sequence<rank_of<To>>())) {
    kokkos::remap(to, from);
  } else {
    untraced::fence();
  }
}

template <class Space, class To, class From>
void copy(const Space &space, To &to, const From &from) {
  if constexpr (!is_view<To>) {
    kokkos::copy(to, from);
  } else if constexpr (!reaches<Space, To>) {
    kokkos::copy(to, from);
  } else if constexpr (!is_view<From>) {
    kokkos::fill(space, to, from);
  } else if constexpr (!reaches<Space, From>) {
    kokkos::copy(to, from);
  } else if (kokkos::differ(to, from,
                            std::make_index_sequence<rank_of<To>>())) {
    kokkos::copy_within(space, to, from);
  }
}

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_COPIES_H
