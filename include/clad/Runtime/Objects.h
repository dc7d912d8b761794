//===- Objects.h - Virtual classes and resized blocks -----------*- C++ -*-===//

#ifndef CLAD_RUNTIME_OBJECTS_H
#define CLAD_RUNTIME_OBJECTS_H

#include "clad/Runtime/Scalars.h"

#include <malloc.h>
#include <unordered_map>

namespace clad::detail {

/// Selects a constructor that the plugin adds to a class. It does nothing but
/// set the pointers to the virtual tables.
struct tables_only {};

/// The virtual table of the part of a T that lies at \p offset.
template <class T> CLAD_DETAIL_INLINE const char *table_of(std::size_t offset) {
  storage<T> room;
  ::new (room.bytes) T(tables_only());
  const char *table;
  memcpy(&table, room.bytes + offset, sizeof table);
  return table;
}

/// Runs the destructor of T, even if it is virtual.
template <class T> CLAD_DETAIL_INLINE void destroy_part(T *object) {
  object->T::~T();
}

/// Ends a derivative that has met what it was not compiled for.
CLAD_DETAIL_INLINE void give_up(const char *problem) {
#ifdef __CUDA_ARCH__
  __assert_fail(problem, "clad", 0, "");
#else
  std::fprintf(stderr, "clad: %s\n", problem);
  std::abort();
#endif
}

/// Whether two virtual tables have the same function in the entry \p index.
CLAD_DETAIL_INLINE bool share_overrider(const void *table, const void *other,
                                        std::size_t index) {
  return static_cast<void *const *>(table)[index] ==
         static_cast<void *const *>(other)[index];
}

/// The derivative of a virtual method uses the members of the overrider's
/// class.
CLAD_DETAIL_INLINE void check_class(const void *object, const void *derivative,
                                    std::size_t index) {
  const void *table, *other;
  memcpy(&table, object, sizeof table);
  memcpy(&other, derivative, sizeof other);
  if (other && !share_overrider(table, other, index))
    give_up("the adjoint or tangent of the object of a virtual method must be "
            "of that object's class");
}

/// A pullback reads \p read after code that cannot be undone writes \p written.
CLAD_DETAIL_INLINE void check_apart(const volatile void *read,
                                    const volatile void *written) {
  if (read && read == written)
    give_up("a pullback reads a buffer that is overwritten later under another "
            "name; pass its call a copy");
}

/// The sizes of the blocks of a function that calls realloc. The allocator's
/// own may be larger, and so exceed those of the adjoints.
template <class Size = std::size_t> class block_sizes {
public:
  static void note(const void *block, Size size) { sizes()[block] = size; }
  static void forget(const void *block) { sizes().erase(block); }
  static Size of(const void *block) {
    Size usable = malloc_usable_size(const_cast<void *>(block));
    auto known = sizes().find(block);
    return known == sizes().end() ? usable : min(known->second, usable);
  }

private:
  static auto &sizes() {
    thread_local std::unordered_map<const void *, Size> all;
    return all;
  }
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_OBJECTS_H
