//===- Teams.h - Leagues of teams of one thread -----------------*- C++ -*-===//
//
// That is what the host's back ends run, unless they are asked for more. So a
// league is a range, nested patterns are plain loops, and scratch memory is a
// row of one View.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_TEAMS_H
#define CLAD_LIBRARIES_KOKKOS_TEAMS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Nested.h"

namespace clad::detail::kokkos {

template <class Policy> inline constexpr bool is_host_league = false;
template <class... P>
inline constexpr bool is_host_league<Kokkos::TeamPolicy<P...>> = std::is_same_v<
    typename Kokkos::TeamPolicy<P...>::member_type,
    Kokkos::Impl::HostThreadTeamMember<space_of<Kokkos::TeamPolicy<P...>>>>;

template <class F>
using shmem_size_of = decltype(std::declval<const F &>().team_shmem_size(1));

namespace steps {

/// The member of team \p rank, whose scratch memory starts at \p scratch.
template <class Member>
const Member &member([[maybe_unused]] int rank, [[maybe_unused]] int size,
                     [[maybe_unused]] void *scratch) {
  std::abort();
}

} // namespace steps

namespace untraced {

/// How many doubles of scratch memory a team needs, with room for padding.
template <class Policy> long scratch_of(const Policy &policy, long more) {
  if (!policy.impl_auto_team_size() && policy.team_size() > 1)
    Kokkos::abort("clad: a team of several threads cannot be differentiated; "
                  "give Kokkos::AUTO as its size");
  long bytes = policy.scratch_size(0) + policy.scratch_size(1) + more;
  return bytes ? bytes / 8 + 16 : 0;
}

} // namespace untraced

/// A functor of teams, as one of their ranks. It keeps its `init` and `join`.
template <class Policy, class F> struct league : F {
  buffer<double, typename space_of<Policy>::memory_space> scratch;
  long row;
  int size;

  template <class... A> void operator()(long rank, A &&...rest) const {
    kokkos::invoke<Policy>(static_cast<const F &>(*this),
                           steps::member<typename Policy::member_type>(
                               rank, size, scratch.data() + rank * row),
                           rest...);
  }
  template <class... A>
  void operator()(const tag_of<Policy> &, long rank, A &&...rest) const {
    (*this)(rank, rest...);
  }
};

/// Calls \p use with the range and the functor that stand for these.
template <class Use, class Policy, class F, class... R>
void as_range(Use use, const Policy &policy, const F &f, R &...results) {
  using space = space_of<Policy>;
  using tag = typename Policy::work_tag;
  using ranks = std::conditional_t<std::is_void_v<tag>, range<space>,
                                   Kokkos::RangePolicy<space, tag_of<Policy>>>;
  long more = 0;
  if constexpr (compiles<shmem_size_of, F>)
    more = f.team_shmem_size(1);
  const long row = untraced::scratch_of(policy, more);
  const int size = policy.league_size();
  const league<Policy, F> teams{
      f, uninitialised<double, typename space::memory_space>(row * size), row,
      size};
  const ranks all(policy.space(), 0, size);
  use(all, teams, results...);
}

/// The one thread of such a team; see Nested.h.
struct alone {
  KOKKOS_INLINE_FUNCTION static int rank() { return 0; }
  KOKKOS_INLINE_FUNCTION static int size() { return 1; }
  KOKKOS_INLINE_FUNCTION static void finish() {}
  KOKKOS_INLINE_FUNCTION static void barrier() {}
  template <class T> KOKKOS_INLINE_FUNCTION static void broadcast(T &, int) {}
  template <class M, class T>
  KOKKOS_INLINE_FUNCTION static void reduce(const M &, T &) {}
  template <class M, class T>
  KOKKOS_INLINE_FUNCTION static T scan(const M &monoid, T &value) {
    T total = value;
    monoid.init(value);
    return total;
  }
};

template <class Space>
struct group<Kokkos::Impl::HostThreadTeamMember<Space>> : alone {};
template <template <class> class Single, class Space>
struct group<Single<Kokkos::Impl::HostThreadTeamMember<Space>>> : alone {};
template <template <class, class> class Range, class I, class Space>
struct group<Range<I, Kokkos::Impl::HostThreadTeamMember<Space>>> : alone {};

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_TEAMS_H
