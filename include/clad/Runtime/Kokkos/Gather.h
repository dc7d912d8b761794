//===- Gather.h - The reverse of a large stencil ----------------*- C++ -*-===//
//
// One loop has each point collect what its neighbours would add to it, and a
// second clears the seeds. Both run along memory, whatever the user's tiles.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_KOKKOS_GATHER_H
#define CLAD_RUNTIME_KOKKOS_GATHER_H

#pragma clang system_header

#include "clad/Runtime/Kokkos/Loops.h"

#include <climits>

namespace clad::detail::kokkos {

template <class Space>
inline constexpr bool is_host =
    Kokkos::SpaceAccessibility<Space, Kokkos::HostSpace>::accessible;

template <class Space> inline constexpr bool is_serial = false;
#ifdef KOKKOS_ENABLE_SERIAL
template <> inline constexpr bool is_serial<Kokkos::Serial> = true;
#endif

template <std::size_t Rank> struct region {
  long lower[Rank], extent[Rank];

  long size() const {
    long product = 1;
    for (long factor : extent)
      product *= factor;
    return product;
  }
};

/// Runs \p body over \p points, of which there are at most INT_MAX.
template <bool IsFirstFastest, class Space, class Results, class Body,
          std::size_t... D>
void sweep(const Space &space, const region<sizeof...(D)> &points,
           Results results, const Body &body, std::index_sequence<D...>) {
  constexpr std::size_t rank = sizeof...(D),
                        fastest = IsFirstFastest ? 0 : rank - 1;
  // A thread of the host takes a stretch of a row.
  constexpr long stretch = is_host<Space> ? 512 : 1;
  region<rank> work = points;
  work.extent[fastest] = (points.extent[fastest] + stretch - 1) / stretch;
  dispatch(Kokkos::RangePolicy<Space>(space, 0, work.size()), results,
           [=](long number, auto... sums) {
             long at[rank];
             auto rest = static_cast<unsigned>(number);
             for (std::size_t step = 0; step < rank; ++step) {
               std::size_t d = IsFirstFastest ? step : rank - 1 - step;
               auto extent = static_cast<unsigned>(work.extent[d]);
               at[d] = step + 1 < rank ? rest % extent : rest;
               rest /= extent;
             }
             at[fastest] *= stretch;
             long count =
                 stretch == 1
                     ? 1
                     : min(stretch, points.extent[fastest] - at[fastest]);
             for (; count > 0; --count, ++at[fastest])
               body((points.lower[D] + at[D])..., sums...);
           });
}

struct shifts {
  long least, most;
};

/// Reverses a loop, unless it is too small to gain from this. With IsForced,
/// any size will do.
template <class Policy, auto Gather, auto Rest, bool IsFirstFastest,
          bool IsForced, std::size_t... D, class Results, class... A>
bool gather(std::index_sequence<D...> all, const recorded_loop<Policy> &loop,
            const shifts *by, std::initializer_list<axes> conditions,
            Results results, A... arguments) {
  using space = typename Policy::execution_space;
  constexpr long least = IsForced ? 1 : is_host<space> ? 1 << 12 : 1 << 17;
  const region<sizeof...(D)> own{{box<Policy>::lower(loop.policy, D)...},
                                 {box<Policy>::extent(loop.policy, D)...}};
  const region<sizeof...(D)> reached{
      {(own.lower[D] + by[D].least)...},
      {(own.extent[D] + by[D].most - by[D].least)...}};
  if (!loop.is_tuned || own.size() < least || reached.size() > INT_MAX)
    return false;
  const bool is_owner =
      std::all_of(conditions.begin(), conditions.end(), [&](axes each) {
        return is_one_to_one(each, [&](long d) { return reached.extent[d]; });
      });
  sweep<IsFirstFastest>(
      loop.policy.space(), reached, nullptr,
      [=](index<D>... i) {
        if constexpr (std::is_null_pointer_v<Results>)
          Gather(i..., arguments..., is_owner, own.lower[D]...,
                 (own.lower[D] + own.extent[D])...);
        else
          Gather(i..., nullptr, arguments..., is_owner, own.lower[D]...,
                 (own.lower[D] + own.extent[D])...);
      },
      all);
  sweep<IsFirstFastest>(
      loop.policy.space(), own, results,
      [=](auto... first) { Rest(first..., arguments...); }, all);
  return true;
}

template <class Policy, auto Gather, auto Rest, bool IsFirstFastest,
          bool IsForced, class Results, class... A>
bool gather(std::uintptr_t number, std::initializer_list<shifts> by,
            std::initializer_list<axes> conditions, Results results,
            A... arguments) {
  // One thread's atomics cost nothing.
  if constexpr (is_serial<typename Policy::execution_space> && !IsForced)
    return false;
  else
    return gather<Policy, Gather, Rest, IsFirstFastest, IsForced>(
        dimensions<Policy>(), recorded<Policy>(number), by.begin(), conditions,
        results, arguments...);
}

} // namespace clad::detail::kokkos

#endif // CLAD_RUNTIME_KOKKOS_GATHER_H
