//===- Routines.cuh - Kernels that a library does better --------*- C++ -*-===//
//
// The compiler knows a library's routine as a kernel that means the same. That
// gives it a plan like any other, and the library then does the work.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_ROUTINES_CUH
#define CLAD_RUNTIME_HOST_ROUTINES_CUH

#include "clad/Runtime/Host/Context.cuh"

namespace clad::detail {

/// Its functions take the bits of each of the kernel's arguments.
struct library_routine {
  cudaError_t (*run)(const unsigned long long *arguments, cudaStream_t,
                     bool is_repeated);
  /// An argument that needs no adjoint has a null one.
  cudaError_t (*reverse)(const unsigned long long *arguments,
                         char *const *adjoints, cudaStream_t,
                         program_context &);
  /// Runs it with its tangents. Each is a pointer, which may be null, or else
  /// the address of a double.
  cudaError_t (*forward)(const unsigned long long *arguments,
                         void *const *tangents, cudaStream_t);
};

/// Those of this thread's launches, by their kernels.
inline std::map<const void *, library_routine> &library_routines() {
  thread_local std::map<const void *, library_routine> routines;
  return routines;
}

inline const library_routine *routine_for(const void *kernel) {
  auto found = library_routines().find(kernel);
  return found == library_routines().end() ? nullptr : &found->second;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_ROUTINES_CUH
