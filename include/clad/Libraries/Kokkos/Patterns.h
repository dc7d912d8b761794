//===- Patterns.h - Kokkos's patterns, as parallel loops --------*- C++ -*-===//
//
// A sum is a loop's own. Any other reduction, and a scan, stores the value of
// each iteration and joins those in a tree, in the order of the indices. So the
// derivative is that of the user's own `join`, whatever it does at a tie.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_PATTERNS_H
#define CLAD_LIBRARIES_KOKKOS_PATTERNS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Reducers.h"

namespace clad::detail::kokkos {

/// How many values one iteration of a tree joins.
inline constexpr long fan_in = 16;

template <class Policy> using space_of = typename Policy::execution_space;
template <class M, class Space>
using values_of = buffer<typename M::value_type, typename Space::memory_space>;

/// Calls the user's functor as \p Policy would.
template <class Policy, class F, class... A>
KOKKOS_INLINE_FUNCTION void invoke(const F &f, A &&...arguments) {
  if constexpr (std::is_void_v<typename Policy::work_tag>)
    f(static_cast<A &&>(arguments)...);
  else
    f(typename Policy::work_tag(), static_cast<A &&>(arguments)...);
}

template <class Policy>
KOKKOS_INLINE_FUNCTION typename Policy::index_type index_in(long i) {
  return static_cast<typename Policy::index_type>(i);
}

template <class Policy, class F, std::size_t... D>
void for_each(const Policy &policy, const F &f, std::index_sequence<D...>) {
  steps::launch<false>(policy, [&f](index<D>... i) {
    kokkos::invoke<Policy>(f, index_in<Policy>(i)...);
  });
}

template <class T, class Policy, class Term, std::size_t... D>
T sum(const Policy &policy, const Term &term, std::index_sequence<D...>) {
  return steps::launch<false, T>(policy, [&term](index<D>... i) {
    T value = steps::identity<T>();
    term(value, index_in<Policy>(i)...);
    return value;
  });
}

/// What `term(value, indices...)` makes of the identity, in each iteration.
template <class Policy, class M, class Term, std::size_t... D>
auto terms(const Policy &policy, const M &monoid, const Term &term,
           std::index_sequence<D...>) {
  using T = typename M::value_type;
  const long lower[] = {untraced::lower(policy, D)...};
  const long extents[] = {untraced::extent(policy, D)...};
  auto all = uninitialised<T, typename space_of<Policy>::memory_space>(
      (1L * ... * extents[D]));
  steps::launch<false>(policy, [=, &monoid, &term](index<D>... i) {
    long number = 0;
    ((number = number * extents[D] + index_in<Policy>(i - lower[D])), ...);
    T value;
    monoid.init(value);
    term(value, index_in<Policy>(i)...);
    all(number) = value;
  });
  return all;
}

/// The next level of a tree, which has at least one value.
template <class Space, class M>
values_of<M, Space> joined(const Space &space, const M &monoid,
                           const values_of<M, Space> &values, bool finishes) {
  using T = typename M::value_type;
  const long size = values.extent(0);
  const long groups = max((size + fan_in - 1) / fan_in, 1L);
  auto totals = uninitialised<T, typename Space::memory_space>(groups);
  steps::launch<true>(range<Space>(space, 0, groups), [=, &monoid](long g) {
    T total;
    monoid.init(total);
    for (long k = 0; k < fan_in; ++k) {
      if (g * fan_in + k < size) {
        const T next = values(g * fan_in + k);
        monoid.join(total, next);
      }
    }
    if (finishes && groups == 1)
      monoid.finish(total);
    totals(g) = total;
  });
  return totals;
}

/// The one value of \p root, which nothing else reads.
template <class View> auto value_of(const View &root) {
  typename View::non_const_value_type value;
  if constexpr (reaches<Kokkos::DefaultHostExecutionSpace, View>)
    value = root(0);
  else
    steps::transfer(&value, root.data(), sizeof value);
  return value;
}

template <class Policy, class M, class Term>
auto tree(const Policy &policy, const M &monoid, const Term &term) {
  auto level = kokkos::terms(policy, monoid, term, dimensions<Policy>());
  do
    level = kokkos::joined(policy.space(), monoid, level, /*finishes=*/true);
  while (level.extent(0) > 1);
  return kokkos::value_of(level);
}

/// Joins what `term(value, indices...)` makes of the identity, into \p results.
template <class Policy, class M, class Term, class... R>
void join_terms(const Policy &policy, const M &monoid, const Term &term,
                R &...results) {
  using T = typename M::value_type;
  T total = [&] {
    if constexpr (M::is_sum)
      return kokkos::sum<T>(policy, term, dimensions<Policy>());
    else
      return kokkos::tree(policy, monoid, term);
  }();
  if constexpr (sizeof...(R) > 0)
    M::apply(total,
             [&](auto &...parts) { (kokkos::deliver(results, parts), ...); });
}

template <class Policy, class F, class... R>
void reduce(const Policy &policy, const F &f, R &...results) {
  const auto all = kokkos::monoid_of<tag_of<Policy>>(f, results...);
  kokkos::join_terms(
      policy, all,
      [&f](auto &value, auto... i) {
        decltype(all)::apply(value, [&](auto &...parts) {
          kokkos::invoke<Policy>(f, i..., parts...);
        });
      },
      results...);
}

/// For each of \p values, the join of those before it.
template <class Space, class M>
values_of<M, Space> prefixes(const Space &space, const M &monoid,
                             const values_of<M, Space> &values) {
  using T = typename M::value_type;
  const long size = values.extent(0), groups = (size + fan_in - 1) / fan_in;
  values_of<M, Space> starts;
  if (groups > 1)
    starts = kokkos::prefixes(space, monoid,
                              kokkos::joined(space, monoid, values, false));
  auto all = uninitialised<T, typename Space::memory_space>(size);
  steps::launch<true>(range<Space>(space, 0, groups), [=, &monoid](long g) {
    T total;
    monoid.init(total);
    if (groups > 1)
      total = starts(g);
    for (long k = 0; k < fan_in; ++k) {
      if (g * fan_in + k < size) {
        all(g * fan_in + k) = total;
        const T next = values(g * fan_in + k);
        monoid.join(total, next);
      }
    }
  });
  return all;
}

template <class C, class R, class I, class T, class B>
T scanned_by(R (C::*)(I, T &, B) const);
template <class C, class R, class Tag, class I, class T, class B>
T scanned_by(R (C::*)(Tag, I, T &, B) const);
template <class F>
using scanned_t = decltype(kokkos::scanned_by(&F::operator()));

template <class F> KOKKOS_INLINE_FUNCTION auto scanned_value() {
  if constexpr (compiles<value_type_of, F>)
    return typename F::value_type();
  else
    return scanned_t<F>();
}

template <class Policy, class F, class... R>
void scan(const Policy &policy, const F &f, R &...total) {
  using T = decltype(scanned_value<F>());
  using space = space_of<Policy>;
  const monoid<T, F, tag_of<Policy>> joins{f};
  const auto starts =
      kokkos::prefixes(policy.space(), joins,
                       kokkos::terms(
                           policy, joins,
                           [&f](T &value, auto i) {
                             kokkos::invoke<Policy>(f, i, value, false);
                           },
                           dimensions<Policy>()));
  const long lower = untraced::lower(policy, 0), size = starts.extent(0);
  auto last = uninitialised<T, typename space::memory_space>(1);
  steps::launch<false>(policy, [=, &f](long i) {
    T value = starts(i - lower);
    kokkos::invoke<Policy>(f, index_in<Policy>(i), value, true);
    if (sizeof...(R) && i - lower == size - 1)
      last(0) = value;
  });
  if constexpr (sizeof...(R) > 0) {
    T value;
    joins.init(value);
    if (size)
      value = kokkos::value_of(last);
    kokkos::deliver(total..., value);
  }
}

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_PATTERNS_H
