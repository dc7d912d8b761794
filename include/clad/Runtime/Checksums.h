//===- Checksums.h - Notices what another file changes ----------*- C++ -*-===//

#ifndef CLAD_RUNTIME_CHECKSUMS_H
#define CLAD_RUNTIME_CHECKSUMS_H

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace clad::detail {

inline std::size_t checksum(const volatile void *variable, std::size_t bytes) {
  return std::hash<std::string_view>()(
      {static_cast<const char *>(const_cast<const void *>(variable)), bytes});
}

/// Stops the program if the call of \p function has changed the variable.
inline void expect_checksum(const volatile void *variable, std::size_t bytes,
                            std::size_t before, const char *function,
                            const char *name) {
  if (checksum(variable, bytes) == before)
    return;
  std::fprintf(stderr,
               "clad: %s has changed '%s', and its derivative is not known "
               "since it is defined in another file; define it in this file, "
               "or mark it CLAD_NONDIFFERENTIABLE if it only writes constants "
               "over constants\n",
               function, name);
  std::abort();
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_CHECKSUMS_H
