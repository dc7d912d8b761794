//===- Seeds.h - Seeds of vectors whose buffers change ----------*- C++ -*-===//

#ifndef CLAD_RUNTIME_SEEDS_H
#define CLAD_RUNTIME_SEEDS_H

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace clad::detail {

/// What the adjoint of a listed Vector held on entry. Generated code knows it
/// by a number.
template <class Vector> class kept_seeds {
public:
  /// Leaves zeros in the shape of the primal, so that the adjoint can follow
  /// whatever that does. The vectors lie \p offset bytes into the objects.
  static std::uintptr_t take(const void *object, void *adjoint,
                             std::size_t offset) {
    if (!object || !adjoint)
      return 0;
    auto *kept = new kept_seeds(
        *reinterpret_cast<Vector *>(static_cast<char *>(adjoint) + offset));
    match(kept->adjoint_, *reinterpret_cast<const Vector *>(
                              static_cast<const char *>(object) + offset));
    return reinterpret_cast<std::uintptr_t>(kept);
  }

  /// Writes the seeds into the buffers that the adjoint now has.
  static void give(std::uintptr_t number) {
    if (auto *kept = reinterpret_cast<kept_seeds *>(number))
      overwrite(kept->adjoint_, kept->seeds_);
  }

  /// Gives the adjoint back the elements that the primal did not have.
  static void finish(std::uintptr_t number) {
    auto *kept = reinterpret_cast<kept_seeds *>(number);
    if (kept)
      extend(kept->adjoint_, kept->seeds_);
    delete kept;
  }

private:
  explicit kept_seeds(Vector &adjoint) : adjoint_(adjoint), seeds_(adjoint) {}

  template <class V>
  static constexpr bool is_nested =
      !std::is_trivially_destructible_v<typename V::value_type>;

  template <class V> static void clear_from(V &v, std::size_t first) {
    if constexpr (!is_nested<V>)
      if (first < v.size())
        std::memset(static_cast<void *>(&v[first]), 0,
                    (v.size() - first) * sizeof v[0]);
  }

  /// Changes the size without asking for a default constructor.
  template <class V>
  static void resize_like(V &v, const V &other, std::size_t size) {
    while (v.size() > size)
      v.pop_back();
    while (v.size() < size) {
      if constexpr (is_nested<V>)
        v.emplace_back();
      else
        v.push_back(other[v.size()]);
    }
  }

  template <class V> static void match(V &adjoint, const V &primal) {
    adjoint.reserve(primal.capacity());
    resize_like(adjoint, primal, primal.size());
    if constexpr (is_nested<V>) {
      for (std::size_t i = 0; i < primal.size(); ++i)
        match(adjoint[i], primal[i]);
    } else if (primal.capacity()) {
      std::memset(static_cast<void *>(adjoint.data()), 0,
                  primal.capacity() * sizeof primal[0]);
    }
  }

  template <class V> static void overwrite(V &adjoint, const V &seeds) {
    for (std::size_t i = 0; i < adjoint.size() && i < seeds.size(); ++i) {
      if constexpr (is_nested<V>)
        overwrite(adjoint[i], seeds[i]);
      else
        adjoint[i] = seeds[i];
    }
  }

  template <class V> static void extend(V &adjoint, const V &seeds) {
    std::size_t size = adjoint.size();
    resize_like(adjoint, seeds, size > seeds.size() ? size : seeds.size());
    clear_from(adjoint, size);
    if constexpr (is_nested<V>)
      for (std::size_t i = 0; i < seeds.size(); ++i)
        extend(adjoint[i], seeds[i]);
  }

  Vector &adjoint_;
  Vector seeds_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_SEEDS_H
