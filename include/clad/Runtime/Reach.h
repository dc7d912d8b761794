//===- Reach.h - How far a strided array reaches ----------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_REACH_H
#define CLAD_RUNTIME_REACH_H

#include <cstddef>
#include <utility>

namespace clad::detail {

template <class View, std::size_t... D>
std::size_t reach_of([[maybe_unused]] const View &view,
                     std::index_sequence<D...>) {
  return (true && ... && (view.extent(D) != 0))
             ? (std::size_t{1} + ... + ((view.extent(D) - 1) * view.stride(D)))
             : 0;
}

/// The number of elements from the first of a Kokkos::View to its last. Its own
/// span() counts the gap after that too, which may lie outside the allocation.
template <class View> std::size_t reach_of(const View &view) {
  return detail::reach_of(
      view, std::make_index_sequence<View::traits::dimension::rank>());
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_REACH_H
