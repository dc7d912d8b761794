//===- Listed.h - Views whose adjoints the caller passes --------*- C++ -*-===//
//
// Generated code reaches an adjoint with the strides of its primal, and keeps
// the data pointer of the adjoint's View in step with the primal's.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_LISTED_H
#define CLAD_LIBRARIES_KOKKOS_LISTED_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Reducers.h"
#include "clad/Runtime/Owners.h"

namespace clad::detail::kokkos {

template <class V>
using down_cast_of = decltype(std::declval<V &>().ConstDownCast());
template <class V> using begins_of = typename V::begins_type;

/// The View in an OffsetView, or that of rank 7 in a DynRankView.
template <class T> decltype(auto) view_in(T &operand) {
  if constexpr (compiles<down_cast_of, T>)
    return operand.ConstDownCast();
  else if constexpr (compiles<begins_of, T>)
    return operand.view();
  else
    return operand;
}

template <class View> std::size_t bytes_in(const View &view) {
  return detail::reach_of(kokkos::view_in(view)) * sizeof *view.data();
}

template <class View> bool fit(const View &primal, const View &derivative) {
  for (std::size_t d = 0; d != rank_of<View>; ++d)
    if (primal.extent(d) != derivative.extent(d) ||
        (primal.extent(d) > 1 && primal.stride(d) != derivative.stride(d)))
      return !primal.size();
  return derivative.data() || !primal.data();
}

template <class T> void check_shapes(const T &primal, const T &derivative) {
  const auto &view = kokkos::view_in(primal);
  if (!kokkos::fit(view, kokkos::view_in(derivative)))
    give_up("the adjoint or tangent of a View must have that View's extents "
            "and strides; make it with clad::zero_like");
  writes_reals(view.data(), kokkos::bytes_in(primal));
}
template <class T, class A>
void check_shapes(const std::vector<T, A> &primal,
                  const std::vector<T, A> &derivative) {
  if (derivative.size() < primal.size())
    give_up("the adjoint or tangent of a vector of Views must have its size");
  for (std::size_t i = 0; i < primal.size(); ++i)
    kokkos::check_shapes(primal[i], derivative[i]);
}

/// Checks the T that lies \p offset bytes into a listed object.
template <class T>
void check_listed(const void *object, const void *derivative,
                  std::size_t offset) {
  auto part_of = [=](const void *whole) -> const T & {
    return *reinterpret_cast<const T *>(static_cast<const char *>(whole) +
                                        offset);
  };
  if (object && derivative)
    kokkos::check_shapes(part_of(object), part_of(derivative));
}

/// Views may be in any memory space, so their seeds move by way of the host.
class any_space : public owned_memory {
public:
  void copy(char *to, const char *from, std::size_t bytes) override {
    transfer(to, from, bytes);
  }
  void move(char *to, char *from, std::size_t bytes,
            const cell_layout &element) override {
    std::vector<char> sums(bytes), terms(bytes);
    transfer(sums.data(), to, bytes);
    transfer(terms.data(), from, bytes);
    owned_memory::move(sums.data(), terms.data(), bytes, element);
    transfer(to, sums.data(), bytes);
    transfer(from, terms.data(), bytes);
  }
};

/// A listed View that may be resized or assigned, and its derivative. It lies
/// \p offset bytes into an object. Its seeds are meant for the elements that it
/// has at the end.
template <class View> class listed_view {
  using T = typename View::non_const_value_type;

public:
  listed_view(const void *object, void *derivative, std::size_t offset)
      : primal_(*reinterpret_cast<const View *>(
            static_cast<const char *>(object) + offset)),
        derivative_(*reinterpret_cast<View *>(static_cast<char *>(derivative) +
                                              offset)),
        first_(primal_), given_(derivative_) {}

  static std::uintptr_t take(const void *object, void *adjoint,
                             std::size_t offset) {
    if (!object || !adjoint)
      return 0;
    auto &self = call::current->make<listed_view>(object, adjoint, offset);
    self.seeds_ = zeros_for(self.given_);
    add(self.seeds_, self.given_, data_of(self.given_), self.given_, true);
    if (!self.fits())
      self.derivative_.assign_data(self.own_ = zeros_for(self.primal_));
    return reinterpret_cast<std::uintptr_t>(&self);
  }

  static void give(std::uintptr_t number) {
    auto *self = reinterpret_cast<listed_view *>(number);
    if (self && self->has_derivative())
      add(data_of(self->derivative_), self->primal_, self->seeds_, self->given_,
          false);
  }

  static void finish(std::uintptr_t number) {
    auto *self = reinterpret_cast<listed_view *>(number);
    if (!self || !self->own_)
      return;
    add(data_of(self->given_), self->given_, self->own_, self->first_, false);
    self->derivative_.assign_data(nullptr);
    self->derivative_ = self->given_;
  }

  static std::uintptr_t take_tangent(const void *object, void *tangent,
                                     std::size_t offset) {
    check_listed<View>(object, tangent, offset);
    return object && tangent
               ? reinterpret_cast<std::uintptr_t>(
                     &call::current->make<listed_view>(object, tangent, offset))
               : 0;
  }

  /// Gives the tangent a buffer of its own, in the shape that the View now has.
  static void finish_tangent(std::uintptr_t number) {
    auto *self = reinterpret_cast<listed_view *>(number);
    if (!self ||
        (self->derivative_.data() == self->given_.data() && self->fits()))
      return;
    if constexpr (View::traits::is_managed) {
      Kokkos::View<typename View::non_const_data_type,
                   typename View::array_layout, typename View::device_type>
          made(self->given_.label(), self->primal_.layout());
      if (self->has_derivative())
        add(made.data(), made, data_of(self->derivative_), self->primal_,
            false);
      self->derivative_ = made;
    }
  }

private:
  static T *data_of(const View &view) { return const_cast<T *>(view.data()); }

  bool has_derivative() const { return derivative_.data() != primal_.data(); }

  bool fits() const { return kokkos::fit(primal_, derivative_); }

  static T *zeros_for(const View &view) {
    if (!view.data() || !view.span())
      return nullptr;
    return reinterpret_cast<T *>(
        call::current
            ->zeros_like(block_at(view.data(), view.span() * sizeof(T)))
            .start);
  }

  /// Adds the cells that both buffers have. The Views give their shapes.
  template <class To>
  static void add(T *to, const To &to_shape, T *from, const View &from_shape,
                  bool clears) {
    if (!to || !from)
      return;
    const cells_of<View> all(to_shape, from_shape);
    dispatch(range<typename View::execution_space>(0, all.size()), nullptr,
             [=](long i) {
               T &term = from[all.offset(from_shape, i, false)];
               to[all.offset(to_shape, i, false)] += term;
               if (clears)
                 term = T();
             });
    wait();
  }

  const View &primal_;
  View &derivative_;
  /// The two as they were on entry.
  const View first_, given_;
  /// The latter stands for an adjoint that does not fit the View on entry.
  T *seeds_ = nullptr, *own_ = nullptr;
};

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_LISTED_H
