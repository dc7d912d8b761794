//===- Runtime.cu - The runtime, compiled once for a whole project --------===//
//
// Files that define CLAD_COMPILED_RUNTIME link this. It needs no plugin.
//
//===----------------------------------------------------------------------===//

#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "clad/Runtime/Host/Forward.cuh"
#include "clad/Runtime/Host/Reverse.cuh"

namespace clad::detail {

template cudaError_t launch_gradient<>(const kernel_entry &, dim3, dim3,
                                       std::size_t, cudaStream_t, void **,
                                       unsigned, launch_extras);
template running<device_program> start_gradient<>(const char *, bool, unsigned);
template running<tangent_program> start_tangent<>(const char *, unsigned);

} // namespace clad::detail
#endif
