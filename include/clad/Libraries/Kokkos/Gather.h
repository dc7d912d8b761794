//===- Gather.h - The reverse of a large stencil ----------------*- C++ -*-===//
//
// One loop has each point collect what its neighbours would add to it, and a
// second clears the seeds. Both run along memory, whatever the user's tiles.
// Where two buffers trade places, the cells that one step clears are those that
// the next adds to, so that loop clears them on its way.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_GATHER_H
#define CLAD_LIBRARIES_KOKKOS_GATHER_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Sums.h"

#include <climits>

namespace clad::detail::kokkos {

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
  // A thread of the host takes a stretch of a row, and one of a GPU the same
  // place in a few rows, if there are enough points to fill it even so.
  constexpr std::size_t along = is_host<Space> ? fastest : rank - 1 - fastest;
  const long stretch = is_host<Space>                        ? 512
                       : rank > 1 && points.size() > 1 << 21 ? 4
                                                             : 1;
  region<rank> work = points;
  work.extent[along] = (points.extent[along] + stretch - 1) / stretch;
  // Without a bound, each launch takes a microsecond to choose its blocks.
  dispatch(Kokkos::RangePolicy<Space, Kokkos::LaunchBounds<128>>(space, 0,
                                                                 work.size()),
           results, [=](long number, auto... sums) {
             long at[rank];
             auto rest = static_cast<unsigned>(number);
             for (std::size_t step = 0; step < rank; ++step) {
               std::size_t d = IsFirstFastest ? step : rank - 1 - step;
               auto extent = static_cast<unsigned>(work.extent[d]);
               at[d] = step + 1 < rank ? rest % extent : rest;
               rest /= extent;
             }
             at[along] *= stretch;
             long count = min(stretch, points.extent[along] - at[along]);
             for (; count > 0; --count, ++at[along])
               body((points.lower[D] + at[D])..., sums...);
           });
}

/// What the gather of a loop must know of its addresses.
struct stencil {
  /// For each dimension, the least and the greatest shift.
  std::initializer_list<std::pair<long, long>> shifts;
  /// Under these, no two points are the same cell.
  std::initializer_list<axes> conditions;
  /// If a point is only added to by the first loop and only cleared by the
  /// second, those two cells: each an address, and its step for each index.
  std::initializer_list<std::initializer_list<long>> cells;
};

/// Cells that a gather is to take as zeros.
template <std::size_t Rank> struct stale_cells {
  region<Rank> points = {};
  long first = 0, steps[Rank] = {};

  /// Takes over the deferred clearing, if each of its points is one of
  /// \p reached, and has the cell \p added.
  void take(const region<Rank> &reached, std::initializer_list<long> added) {
    order::clearing &deferred = call::current->deferred;
    if (!deferred.run ||
        !std::equal(added.begin(), added.end(), deferred.cell.begin(),
                    deferred.cell.end()))
      return;
    for (std::size_t d = 0; d < Rank; ++d)
      if (auto [lower, extent] = deferred.points[d];
          lower < reached.lower[d] ||
          lower + extent > reached.lower[d] + reached.extent[d])
        return;
    deferred.run = nullptr;
    first = deferred.cell[0];
    for (std::size_t d = 0; d < Rank; ++d) {
      std::tie(points.lower[d], points.extent[d]) = deferred.points[d];
      steps[d] = deferred.cell[d + 1];
    }
  }

  /// The cell of a point, or null if that is not stale.
  KOKKOS_INLINE_FUNCTION void *at(const long (&point)[Rank]) const {
    bool is_stale = true;
    long address = first;
    for (std::size_t d = 0; d < Rank; ++d) {
      is_stale &= static_cast<unsigned long>(point[d] - points.lower[d]) <
                  static_cast<unsigned long>(points.extent[d]);
      address += point[d] * steps[d];
    }
    return is_stale ? reinterpret_cast<void *>(address) : nullptr;
  }
};

template <class Policy, auto Gather, auto Rest, bool IsFirstFastest,
          bool IsForced, std::size_t... D, class Results, class... A>
bool gather(std::index_sequence<D...> all, const recorded_loop<Policy> &loop,
            const stencil &shape, Results results, A... arguments) {
  using points = region<sizeof...(D)>;
  const auto *by = shape.shifts.begin();
  const points own{{box<Policy>::lower(loop.policy, D)...},
                   {box<Policy>::extent(loop.policy, D)...}};
  const points reached{{(own.lower[D] + by[D].first)...},
                       {(own.extent[D] + by[D].second - by[D].first)...}};
  const bool may_defer = shape.cells.size() != 0 && !call::current->program;
  // A second launch costs a GPU more than the atomics of a small loop do.
  const long least = IsForced ? 1
                     : may_defer || is_host<typename Policy::execution_space>
                         ? 1 << 14
                         : 1 << 18;
  if (!loop.is_tuned || own.size() < least || reached.size() > INT_MAX)
    return false;
  const bool is_owner = std::all_of(
      shape.conditions.begin(), shape.conditions.end(), [&](axes each) {
        return is_one_to_one(each, [&](long d) { return reached.extent[d]; });
      });

  stale_cells<sizeof...(D)> stale;
  if (may_defer && is_owner)
    stale.take(reached, shape.cells.begin()[0]);
  const auto &space = loop.policy.space();
  sweep<IsFirstFastest>(
      space, reached, results,
      [=](index<D>... i, auto... sums) {
        Gather(i..., sums..., arguments..., is_owner, stale.at({i...}),
               own.lower[D]..., (own.lower[D] + own.extent[D])...);
      },
      all);
  auto rest = [=, &space] {
    sweep<IsFirstFastest>(
        space, own, nullptr,
        [=](index<D>... i) {
          if constexpr (std::is_null_pointer_v<Results>)
            Rest(i..., arguments...);
          else
            Rest(i..., nullptr, arguments...);
        },
        all);
  };
  if (may_defer)
    call::current->deferred = {
        rest, {{own.lower[D], own.extent[D]}...}, shape.cells.begin()[1]};
  else
    rest();
  return true;
}

/// Reverses a loop, unless it is too small to gain from this. With IsForced,
/// any size will do.
template <class Policy, auto Gather, auto Rest, bool IsFirstFastest,
          bool IsForced, class Results, class... A>
bool gather(std::uintptr_t number, const stencil &shape, Results results,
            A... arguments) {
  // One thread's atomics cost nothing.
  if constexpr (is_serial<typename Policy::execution_space> && !IsForced)
    return false;
  else
    return gather<Policy, Gather, Rest, IsFirstFastest, IsForced>(
        dimensions<Policy>(), recorded<Policy>(number), shape, results,
        arguments...);
}

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_GATHER_H
