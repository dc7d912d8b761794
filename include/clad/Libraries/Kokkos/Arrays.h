//===- Arrays.h - Reductions into arrays ------------------------*- C++ -*-===//
//
// As the tree of Patterns.h, with a row of values for each node.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_ARRAYS_H
#define CLAD_LIBRARIES_KOKKOS_ARRAYS_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Patterns.h"

namespace clad::detail::kokkos {

template <class F> using value_count_of = decltype(&F::value_count);

/// A row for each group of \p size things, which `add(row, number)` joins.
template <class Tag, class Space, class F, class Add>
auto rows(const Space &space, const F &f, long size, const Add &add) {
  using T = std::remove_extent_t<typename F::value_type>;
  const long count = f.value_count;
  const long groups = max((size + fan_in - 1) / fan_in, 1L);
  auto all = uninitialised<T, typename Space::memory_space>(groups * count);
  steps::launch<false>(range<Space>(space, 0, groups), [=, &f, &add](long g) {
    T *row = all.data() + g * count;
    const monoid<T *, F, Tag> own{f};
    if constexpr (compiles<init_of, F, T *> || compiles<init_of, F, Tag, T *>)
      own.init(row);
    else
      for (long j = 0; j < count; ++j)
        row[j] = T();
    for (long k = 0; k < fan_in; ++k)
      if (g * fan_in + k < size)
        add(row, g * fan_in + k);
    if (groups == 1)
      own.finish(row);
  });
  return all;
}

template <class Policy, class F, class R>
void reduce_array(const Policy &policy, const F &f, R &result) {
  using T = std::remove_extent_t<typename F::value_type>;
  using tag = tag_of<Policy>;
  const long count = f.value_count, lower = untraced::lower(policy, 0);
  auto level = kokkos::rows<tag>(
      policy.space(), f, untraced::extent(policy, 0), [=, &f](T *row, long i) {
        kokkos::invoke<Policy>(f, index_in<Policy>(lower + i), row);
      });
  while (level.extent(0) > static_cast<std::size_t>(count))
    level = kokkos::rows<tag>(
        policy.space(), f, level.extent(0) / count, [=, &f](T *row, long i) {
          T *next = level.data() + i * count;
          if constexpr (compiles<join_of, F, T *, T *> ||
                        compiles<join_of, F, tag, T *, T *>)
            monoid<T *, F, tag>{f}.join(row, next);
          else
            for (long j = 0; j < count; ++j)
              row[j] += next[j];
        });
  if constexpr (is_view<R>)
    kokkos::remap(result, level);
  else
    kokkos::remap(buffer<T, Kokkos::HostSpace>(&result[0], count), level);
}

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_ARRAYS_H
