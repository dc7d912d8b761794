//===- AliasWatch.h - Finds a value that changes its name -------*- C++ -*-===//
//
// Derivatives follow the pointer through which an element is used. If it is
// written through one pointer and read through another, both must lead to the
// same adjoint. The *distance* from an element to its adjoint tells, and it is
// 0 where there is none.
//
// Where the compiler cannot rule this out, the gradient reports its writes and
// reads to a watch, which stops it at the first read that loses a derivative.
// So buffers that overlap harmlessly, as in `out[i] = f(in[i])`, are accepted.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_ALIASWATCH_H
#define CLAD_RUNTIME_ALIASWATCH_H

#include "clad/Runtime/Scalars.h"

namespace clad::detail {

enum class write_kind : unsigned char {
  varied,
  constant,
  /// An atomic that `adjoint_only` does not make.
  dropped
};

/// Whether a write and a later read, with these distances, give a wrong
/// gradient. \p is_useful says whether an output depends on what is read.
CLAD_DETAIL_INLINE bool is_lost(write_kind kind, long long writer,
                                long long reader, bool is_useful) {
  if (kind == write_kind::dropped || !is_useful)
    return kind == write_kind::dropped;
  return kind == write_kind::varied ? reader == 0 || reader != writer
                                    : reader != 0 && reader != writer;
}

CLAD_DETAIL_INLINE long long number_of(const volatile void *pointer) {
  return reinterpret_cast<long long>(pointer);
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_ALIASWATCH_H
