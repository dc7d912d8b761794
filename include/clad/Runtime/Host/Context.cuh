//===- Context.cuh - What the steps of one call share -----------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_CONTEXT_CUH
#define CLAD_RUNTIME_HOST_CONTEXT_CUH

#include "clad/Runtime/Host/Buffers.cuh"
#include "clad/Runtime/Host/Names.cuh"
#include "clad/Runtime/Host/Operands.cuh"
#include "clad/Runtime/Host/Sums.cuh"

#include <string>

namespace clad::detail {

struct program_context {
  stream_order streams;
  workspace memory{streams};
  buffer_table buffers{memory, streams};
  argument_sums sums{memory, streams};
  name_check names;
  /// Whether a stream may be waiting for another thread, or another rank.
  bool passes_messages = false;

  /// Instances of templates with kernels, which only a file with a request
  /// should compile.
  cudaError_t (*launch)(const kernel_entry &, dim3, dim3, std::size_t,
                        cudaStream_t, void **, unsigned, void *const *,
                        wide_sums *) = nullptr;
  const void *(*mover)(unsigned bytes, char kind) = nullptr;
  const void *sifter = nullptr;

  /// Why the last failure happened, if its status does not say.
  std::string cause;
  cudaError_t refuse(std::string why) {
    cause = std::move(why);
    return cudaErrorInvalidValue;
  }

  /// Reads the device's memory, after all that is queued.
  cudaError_t download(void *to, const void *from, std::size_t bytes) {
    CLAD_DETAIL_TRY(streams.on(device_of(from), [&](cudaStream_t stream) {
      return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
    }));
    return streams.synchronize();
  }
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_CONTEXT_CUH
