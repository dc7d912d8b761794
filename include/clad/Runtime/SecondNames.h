//===- SecondNames.h - Stops at one buffer under two names ------*- C++ -*-===//

#ifndef CLAD_RUNTIME_SECONDNAMES_H
#define CLAD_RUNTIME_SECONDNAMES_H

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace clad::detail {

struct named_buffer {
  const char *name;
  /// The derivative is null unless the caller passes one.
  const volatile void *primal, *derivative;
};

/// The pointer that lies \p offset bytes into \p record, if there is a record.
inline const void *pointer_in(const volatile void *record, std::size_t offset) {
  const void *found = nullptr;
  if (record)
    std::memcpy(&found,
                static_cast<const char *>(const_cast<const void *>(record)) +
                    offset,
                sizeof found);
  return found;
}

struct buffer_pair {
  int first, second;
};

/// Derivatives would have to pass within each of \p pairs, if it were one
/// buffer. They can only if it has one derivative too.
inline void check_names(std::initializer_list<named_buffer> buffers,
                        std::initializer_list<buffer_pair> pairs) {
  for (buffer_pair pair : pairs) {
    const named_buffer &a = buffers.begin()[pair.first],
                       &b = buffers.begin()[pair.second];
    if (a.primal != b.primal || !a.primal ||
        (a.derivative && a.derivative == b.derivative))
      continue;
    std::fprintf(stderr,
                 "clad: one buffer is passed in both '%s' and '%s', and "
                 "derivatives pass between them; list both, and give them one "
                 "adjoint or tangent\n",
                 a.name, b.name);
    std::abort();
  }
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_SECONDNAMES_H
