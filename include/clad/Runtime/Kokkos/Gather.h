//===- Gather.h - The reverse of a large stencil ----------------*- C++ -*-===//
//
// One loop has each point collect what its neighbours would add to it, and a
// second clears the seeds. Both run along memory, whatever the user's tiles.
// Where two buffers trade places, the cells that one step clears are those that
// the next adds to, so that loop clears them on its way.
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

  KOKKOS_INLINE_FUNCTION bool contains(const region &other) const {
    bool holds = true;
    for (std::size_t d = 0; d < Rank; ++d)
      holds &= lower[d] <= other.lower[d] &&
               other.lower[d] + other.extent[d] <= lower[d] + extent[d];
    return holds;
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

/// The second loop of a stencil whose seeds are only to be cleared.
template <bool IsFirstFastest, class Space, class Rest, std::size_t Rank>
struct clearing : order::chore {
  static inline char identity;

  clearing(const Space &space, const region<Rank> &points, const Rest &rest,
           std::initializer_list<long> where)
      : space(space), points(points), rest(rest) {
    kind = &identity;
    std::copy(where.begin(), where.end(), cell);
  }

  void run() override {
    sweep<IsFirstFastest>(space, points, nullptr, rest,
                          std::make_index_sequence<Rank>());
  }

  /// Takes over the deferred one, if each of its points is one of \p reached
  /// and has the cell \p added.
  static std::unique_ptr<clearing> take(const region<Rank> &reached,
                                        std::initializer_list<long> added) {
    std::unique_ptr<chore> &slot = call::current->deferred;
    if (!slot || slot->kind != &identity)
      return nullptr;
    const auto &earlier = static_cast<const clearing &>(*slot);
    if (!std::equal(added.begin(), added.end(), earlier.cell) ||
        !reached.contains(earlier.points))
      return nullptr;
    return std::unique_ptr<clearing>(static_cast<clearing *>(slot.release()));
  }

  Space space;
  region<Rank> points;
  Rest rest;
  long cell[Rank + 1];
};

template <class Policy, auto Gather, auto Rest, bool IsFirstFastest,
          bool IsForced, std::size_t... D, class Results, class... A>
bool gather(std::index_sequence<D...> all, const recorded_loop<Policy> &loop,
            const stencil &shape, Results results, A... arguments) {
  using Space = typename Policy::execution_space;
  using points = region<sizeof...(D)>;
  const auto *by = shape.shifts.begin();
  const points own{{box<Policy>::lower(loop.policy, D)...},
                   {box<Policy>::extent(loop.policy, D)...}};
  const points reached{{(own.lower[D] + by[D].first)...},
                       {(own.extent[D] + by[D].second - by[D].first)...}};
  const bool may_defer = shape.cells.size() != 0;
  // A second launch costs a GPU more than the atomics of a small loop do.
  const long least = IsForced         ? 1
                     : is_host<Space> ? 1 << 12
                     : may_defer      ? 1 << 16
                                      : 1 << 18;
  if (!loop.is_tuned || own.size() < least || reached.size() > INT_MAX)
    return false;
  const bool is_owner = std::all_of(
      shape.conditions.begin(), shape.conditions.end(), [&](axes each) {
        return is_one_to_one(each, [&](long d) { return reached.extent[d]; });
      });

  const Space &space = loop.policy.space();
  auto rest = [=](auto... first) { Rest(first..., arguments...); };
  auto clear = [=](index<D>... i) {
    if constexpr (std::is_null_pointer_v<Results>)
      rest(i...);
  };
  using chore = clearing<IsFirstFastest, Space, decltype(clear), sizeof...(D)>;
  const auto taken = may_defer && is_owner
                         ? chore::take(reached, shape.cells.begin()[0])
                         : nullptr;
  sweep<IsFirstFastest>(
      space, reached, nullptr,
      [=, earlier = taken ? taken->rest : clear,
       cleared = taken ? taken->points : points{}](index<D>... i) {
        auto collect = [&](auto... first) {
          Gather(first..., arguments..., is_owner, own.lower[D]...,
                 (own.lower[D] + own.extent[D])...);
        };
        if constexpr (std::is_null_pointer_v<Results>) {
          if (cleared.contains({{i...}, {index<D>{1}...}}))
            earlier(i...);
          collect(i...);
        } else {
          collect(i..., nullptr);
        }
      },
      all);
  if (may_defer)
    call::current->deferred =
        std::make_unique<chore>(space, own, clear, shape.cells.begin()[1]);
  else
    sweep<IsFirstFastest>(space, own, results, rest, all);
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

#endif // CLAD_RUNTIME_KOKKOS_GATHER_H
