//===- Reach.h - How far a strided array reaches ----------------*- C++ -*-===//

#ifndef CLAD_RUNTIME_REACH_H
#define CLAD_RUNTIME_REACH_H

#include <cstddef>
#include <cstdint>
#include <utility>

namespace clad::detail {

template <class View, std::size_t... D>
std::size_t reach_of([[maybe_unused]] const View &view,
                     std::index_sequence<D...>) {
  return (true && ... && (view.extent(D) != 0))
             ? (std::size_t{1} + ... + ((view.extent(D) - 1) * view.stride(D)))
             : 0;
}

/// The number of elements from the first of a Kokkos::View to its last, and the
/// padding after that. The span() of a subview counts the gap to a next row
/// too, which may lie outside the allocation.
template <class View> std::size_t reach_of(const View &view) {
  constexpr std::size_t line = 64, size = sizeof(typename View::value_type);
  const std::size_t reach = detail::reach_of(
      view, std::make_index_sequence<View::traits::dimension::rank>());
  const auto start = reinterpret_cast<std::uintptr_t>(view.data());
  const bool is_padded = (start | view.span() * size) % line == 0 &&
                         (view.span() - reach) * size < line;
  return is_padded ? view.span() : reach;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_REACH_H
