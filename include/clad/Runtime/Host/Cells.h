//===- Cells.h - Memory, as generated code describes it ---------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_CELLS_H
#define CLAD_RUNTIME_HOST_CELLS_H

#include <cstddef>
#include <vector>

namespace clad::detail {

/// An end of a byte_range, as a pointer.
inline char *address(long long number) {
  return reinterpret_cast<char *>(number);
}

struct pointer_pair {
  char *primal = nullptr, *shadow = nullptr;

  pointer_pair() = default;
  pointer_pair(const volatile void *primal, const volatile void *shadow)
      : primal(static_cast<char *>(const_cast<void *>(primal))),
        shadow(static_cast<char *>(const_cast<void *>(shadow))) {}

  bool is_listed() const { return shadow && shadow != primal; }
  pointer_pair operator+(std::ptrdiff_t bytes) const {
    return {primal + bytes, shadow ? shadow + bytes : nullptr};
  }
};

/// Scalars that follow each other in an element.
struct cell_run {
  std::size_t offset, count;
  unsigned bytes;
  /// 'b' for bfloat16, 'f' for other reals, 'i' for integers or 'p' for
  /// pointers.
  char kind;
};

/// The type of the elements of a copy. Its size is 0 if it is unknown.
struct cell_layout {
  std::size_t bytes;
  std::vector<cell_run> runs;

  /// Whether it is nothing but numbers of one type.
  bool is_uniform() const {
    return runs.size() == 1 && runs[0].kind != 'p' &&
           runs[0].count * runs[0].bytes == bytes;
  }
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_CELLS_H
