//===- Nested.h - What the threads of a team do together --------*- C++ -*-===//
//
// A nested pattern is shared out among a *group*: the threads of a team, the
// lanes of a thread, or both. Teams.h has the host's groups, and CudaGroups.h
// CUDA's. A group has:
//
//   rank(), size()
//   finish()                ends a loop or a `single`
//   barrier()
//   broadcast(value, from)
//   reduce(monoid, value)   leaves the total in every member's value
//   scan(monoid, value)     leaves the join of the lower ranks; gives the total
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_NESTED_H
#define CLAD_LIBRARIES_KOKKOS_NESTED_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Patterns.h"

namespace clad::detail::kokkos {

/// That of a team's member, of a nested range, or of PerTeam and PerThread.
template <class Who> struct group {};
template <class Who> using group_of = group<std::remove_cv_t<Who>>;
template <class Who> using if_group = decltype(group_of<Who>::finish());

/// Where a nested pattern puts \p result.
template <class R> KOKKOS_INLINE_FUNCTION auto &place_in(R &result) {
  if constexpr (compiles<reducer_of, std::remove_cv_t<R>>)
    return result.reference();
  else
    return result;
}

namespace stand_ins {

template <class Range, class F, class = if_group<Range>>
KOKKOS_INLINE_FUNCTION void parallel_for(Range &range, F &f) {
  using all = group_of<Range>;
  using index_type = std::remove_cv_t<decltype(range.end)>;
  // All make the same trips, so a collective within needs no tape.
  for (index_type first = range.start; first < range.end; first += all::size())
    if (index_type i = first + all::rank(); i < range.end)
      f(i);
  all::finish();
}

template <class Range, class F, class... R, class = if_group<Range>>
KOKKOS_INLINE_FUNCTION void parallel_reduce(Range &range, F &f, R &...results) {
  const auto joins = kokkos::monoid_of<no_tag>(f, results...);
  using M = decltype(joins);
  typename M::value_type value;
  joins.init(value);
  auto add = [&](auto i) {
    M::apply(value, [&](auto &...parts) { f(i, parts...); });
  };
  stand_ins::parallel_for(range, add);
  group_of<Range>::reduce(joins, value);
  joins.finish(value);
  M::apply(value, [&](auto &...parts) { ((place_in(results) = parts), ...); });
}

template <class Range, class F, class... R, class = if_group<Range>>
KOKKOS_INLINE_FUNCTION void parallel_scan(Range &range, F &f, R &...total) {
  using all = group_of<Range>;
  using index_type = std::remove_cv_t<decltype(range.end)>;
  using T = decltype(scanned_value<std::remove_cv_t<F>>());
  // Only a reducer changes how a nested scan joins.
  const no_tag sums;
  const auto joins = kokkos::monoid_for<no_tag>(sums, (T(), ..., total));
  T running;
  joins.init(running);
  for (index_type first = range.start; first < range.end;
       first += all::size()) {
    const index_type i = first + all::rank();
    T own, value = running;
    joins.init(own);
    if (i < range.end)
      f(i, own, false);
    joins.join(running, all::scan(joins, own));
    joins.join(value, own);
    if (i < range.end)
      f(i, value, true);
  }
  ((place_in(total) = running), ...);
}

template <class Who, class F, class... V, class = if_group<Who>>
KOKKOS_INLINE_FUNCTION void single(Who &, F &f, V &...value) {
  using all = group_of<Who>;
  if (all::rank() == 0)
    f(value...);
  (all::broadcast(value, 0), ...);
  all::finish();
}

// The methods of a team's member.

template <class Member> KOKKOS_INLINE_FUNCTION int team_rank(Member &) {
  return group_of<Member>::rank();
}

template <class Member> KOKKOS_INLINE_FUNCTION int team_size(Member &) {
  return group_of<Member>::size();
}

template <class Member> KOKKOS_INLINE_FUNCTION void team_barrier(Member &) {
  group_of<Member>::barrier();
}

template <class Member, class T>
KOKKOS_INLINE_FUNCTION void team_broadcast(Member &, T &value,
                                           const int &from) {
  group_of<Member>::broadcast(value, from);
}

template <class Member, class F, class T>
KOKKOS_INLINE_FUNCTION void team_broadcast(Member &, F &f, T &value,
                                           const int &from) {
  f(value);
  group_of<Member>::broadcast(value, from);
}

template <class Member, class R>
KOKKOS_INLINE_FUNCTION void team_reduce(Member &, R &reducer) {
  group_of<Member>::reduce(kokkos::monoid_for<no_tag>(reducer, reducer),
                           reducer.reference());
}

template <class Member, class T>
KOKKOS_INLINE_FUNCTION T team_scan(Member &, const T &own) {
  const no_tag sums;
  T value = own;
  group_of<Member>::scan(kokkos::monoid_for<no_tag>(sums, value), value);
  return value;
}

} // namespace stand_ins
} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_NESTED_H
