//===- Kokkos.h - Stand-ins for Kokkos's functions --------------*- C++ -*-===//
//
// Kokkos's overloads differ from version to version. So each stand-in takes any
// arguments by reference, and exists for those that it understands.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_KOKKOS_H
#define CLAD_LIBRARIES_KOKKOS_KOKKOS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Arrays.h"
#include "clad/Libraries/Kokkos/Blocks.h"
#include "clad/Libraries/Kokkos/Gather.h"
#include "clad/Libraries/Kokkos/Listed.h"
#include "clad/Libraries/Kokkos/Teams.h"

namespace clad::detail::kokkos {

template <class T>
inline constexpr bool is_label =
    std::is_same_v<std::remove_cv_t<T>, std::string>;

template <class F> using own_space_of = typename F::execution_space;
template <class F> using device_of = typename F::device_type::execution_space;

/// \p policy, or the range for a count.
template <class F, class Policy>
decltype(auto) policy_for(const Policy &policy) {
  if constexpr (!std::is_integral_v<Policy>)
    return (policy);
  else if constexpr (compiles<own_space_of, F>)
    return range<own_space_of<F>>(0, policy);
  else if constexpr (compiles<device_of, F>)
    return range<device_of<F>>(0, policy);
  else
    return range<Kokkos::DefaultExecutionSpace>(0, policy);
}

template <class R> constexpr bool is_one_value() {
  if constexpr (is_view<R>)
    return rank_of<R> == 0;
  else
    return !std::is_pointer_v<R> && !std::is_array_v<R>;
}

/// Whether a pattern with these arguments has a stand-in.
template <class First, class Second, class... Rest> constexpr bool fits() {
  using policy = std::remove_cv_t<First>;
  constexpr std::size_t rank =
      std::is_integral_v<policy> || is_host_league<policy> ? 1
                                                           : box<policy>::rank;
  if constexpr (is_label<First>)
    return fits<Second, Rest...>();
  else if constexpr (is_cuda_league<policy>)
    return !compiles<value_count_of, Second> && (is_one_value<Rest>() && ...);
  else if constexpr (compiles<value_count_of, Second>)
    return rank == 1 && sizeof...(Rest) <= 1;
  else
    return rank && (is_one_value<Rest>() && ...);
}

/// Calls \p use with the policy, the functor and the results.
template <class Use, class First, class Second, class... Rest>
void without_labels(Use use, First &first, Second &second, Rest &...rest) {
  if constexpr (is_label<First>) {
    kokkos::without_labels(use, second, rest...);
  } else if constexpr (is_host_league<std::remove_cv_t<First>>) {
    kokkos::as_range([&](auto &...all) { kokkos::without_labels(use, all...); },
                     first, second, rest...);
  } else {
    const auto &policy = kokkos::policy_for<Second>(first);
    // Kokkos 3 also takes the label last.
    if constexpr (!(is_label<Rest> || ...))
      use(policy, second, rest...);
    else if constexpr (sizeof...(Rest) == 1)
      use(policy, second);
    else
      [&](auto &result, auto &) { use(policy, second, result); }(rest...);
  }
}

/// Whether a copy has a stand-in.
template <class To, class From> constexpr bool can_copy() {
  using A = std::decay_t<decltype(kokkos::view_in(std::declval<To &>()))>;
  using B = std::decay_t<decltype(kokkos::view_in(std::declval<From &>()))>;
  if constexpr (is_view<A> && is_view<B>)
    return rank_of<A> == rank_of<B>;
  else if constexpr (is_view<B>)
    return rank_of<B> == 0;
  else
    return is_view<A>;
}

namespace steps {
/// Call.h's, without effects, so that a time loop can still be replayed.
std::size_t existing_bytes(const Kokkos::Impl::SharedAllocationTracker &,
                           std::uintptr_t start, std::size_t reach,
                           std::size_t span);
} // namespace steps

namespace stand_ins {

template <class... A, class = std::enable_if_t<fits<A...>()>>
void parallel_for(A &...arguments) {
  kokkos::without_labels(
      [](const auto &policy, const auto &f) {
        using policy_type = std::decay_t<decltype(policy)>;
        if constexpr (is_cuda_league<policy_type>)
          blocks<policy_type>::for_each(policy, f);
        else
          kokkos::for_each(policy, f, dimensions<policy_type>());
      },
      arguments...);
}

template <class... A, class = std::enable_if_t<fits<A...>()>>
void parallel_reduce(A &...arguments) {
  kokkos::without_labels(
      [](const auto &policy, const auto &f, auto &...results) {
        using policy_type = std::decay_t<decltype(policy)>;
        if constexpr (is_cuda_league<policy_type>)
          blocks<policy_type>::reduce(policy, f, results...);
        else if constexpr (compiles<value_count_of, std::decay_t<decltype(f)>>)
          kokkos::reduce_array(policy, f, results...);
        else
          kokkos::reduce(policy, f, results...);
      },
      arguments...);
}

template <class... A, class = std::enable_if_t<fits<A...>()>>
void parallel_scan(A &...arguments) {
  kokkos::without_labels([](auto &...all) { kokkos::scan(all...); },
                         arguments...);
}

template <class To, class From, class = std::enable_if_t<can_copy<To, From>()>>
void deep_copy(To &to, From &from) {
  auto &&target = kokkos::view_in(to);
  kokkos::copy(target, kokkos::view_in(from));
}

template <class Space, class To, class From,
          class = std::enable_if_t<can_copy<To, From>()>>
void deep_copy(Space &space, To &to, From &from) {
  auto &&target = kokkos::view_in(to);
  kokkos::copy(space, target, kokkos::view_in(from));
}

template <class View> std::size_t bytes_of(const View &view) {
  return kokkos::bytes_in(view);
}

/// The same for a loop that may index `data()`, and so reach the last gap.
template <class View> std::size_t flat_bytes_of(const View &view) {
  const auto &plain = kokkos::view_in(view);
  return steps::existing_bytes(
      plain.impl_track(), reinterpret_cast<std::uintptr_t>(plain.data()),
      kokkos::bytes_in(view), plain.span() * sizeof *plain.data());
}

/// Its constructor is how `resize` copies.
template <class To, class From, class... Space>
// NOLINTNEXTLINE(readability-identifier-naming)
void ViewRemap(To &to, From &from, Space &...) {
  kokkos::remap(to, from);
}

} // namespace stand_ins
} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_KOKKOS_H
