//===- KokkosBuiltins.h - Zeros of Kokkos's Views -------------------------===//
//
// The plugin includes what it needs to differentiate Kokkos by itself, unless
// the file is preprocessed in a step of its own, as with -save-temps.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_KOKKOSBUILTINS_H
#define CLAD_DIFFERENTIATOR_KOKKOSBUILTINS_H

#include "clad/Differentiator/Differentiator.h"
#include "clad/Differentiator/Zero.h"
#include "clad/Libraries/Kokkos/Kokkos.h"

namespace clad {
namespace detail::kokkos {
/// Only the View that is built on mdspan has one.
template <class View>
using handle_of = decltype(std::declval<View &>().data_handle());
} // namespace detail::kokkos

template <class Data, class... P>
void zero_init(Kokkos::View<Data, P...> &view) {
  Kokkos::deep_copy(view, typename Kokkos::View<Data, P...>::value_type());
}

/// A new View of zeros, with the extents and the strides of \p view.
template <class Data, class... P>
auto zero_like(const Kokkos::View<Data, P...> &view) {
  using View = Kokkos::View<Data, P...>;
  using T = typename View::non_const_value_type;
  using Zero = std::conditional_t<
      std::is_const_v<typename View::value_type> || !View::traits::is_managed,
      Kokkos::View<typename View::non_const_data_type,
                   typename View::array_layout, typename View::device_type>,
      View>;
  // No layout tells of the padding between the rows of a subview, so the
  // mapping itself is copied.
  Kokkos::View<T *, typename View::device_type> cells("d_" + view.label(),
                                                      view.span());
  if constexpr (detail::kokkos::compiles<detail::kokkos::handle_of, Zero>) {
    return Zero(cells.data_handle(), view.mapping());
  } else {
    std::decay_t<decltype(std::declval<Zero>().impl_map())> own;
    own.m_impl_handle = cells.data();
    own.m_impl_offset = view.impl_map().m_impl_offset;
    return Zero(cells.impl_track(), own);
  }
}

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_KOKKOSBUILTINS_H
