//===- Context.cuh - What the steps of one call share -----------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_CONTEXT_CUH
#define CLAD_RUNTIME_HOST_CONTEXT_CUH

#include "clad/Runtime/Host/Buffers.cuh"
#include "clad/Runtime/Host/DeviceMemory.cuh"
#include "clad/Runtime/Host/Names.cuh"
#include "clad/Runtime/Host/Operands.cuh"
#include "clad/Runtime/Host/Postponed.h"
#include "clad/Runtime/Host/Sums.cuh"

namespace clad::detail {

struct program_context {
  postponed_calls postponed;
  stream_order streams;
  workspace memory{streams};
  device_memory backend{memory, streams};
  buffer_table buffers{backend, memory, streams};
  argument_sums sums{memory, streams};
  name_check names;
  /// Whether steps run with their tangents, and are not logged.
  bool is_forward = false;
  /// Whether a stream may be waiting for another thread, or another rank.
  bool passes_messages = false;

  /// Instances of templates with kernels, which only a file with a request
  /// should compile.
  cudaError_t (*launch)(const kernel_entry &, dim3, dim3, std::size_t,
                        cudaStream_t, void **, unsigned,
                        launch_extras) = nullptr;
  const void *(*mover)(unsigned bytes, char kind) = nullptr;

  cudaError_t refuse(std::string why) { return backend.refuse(std::move(why)); }

  /// Gives their shadows to the pointers into \p a that kernels have found.
  cudaError_t settle(known_allocation &a) {
    if (a.roots.settle([&](pointer_pair pointer) {
          buffers.expect_adjoint(*a.whole, pointer);
        }))
      return cudaSuccess;
    return refuse(
        "a kernel finds a pointer that may lead into a listed buffer, or "
        "past its end in the same allocation; fill the table in the "
        "function, or list it with a table of adjoints");
  }

  /// Reads the device's memory, after all that is queued.
  cudaError_t download(void *to, const void *from, std::size_t bytes) {
    CLAD_DETAIL_TRY(streams.on(device_of(from), [&](cudaStream_t stream) {
      return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
    }));
    return streams.synchronize();
  }
};

/// A step whose work goes to one stream.
class stream_step : public step {
public:
  stream_step(program_context &context, lane stream)
      : stream(stream), context_(context) {}

  log_status prepare() override { return context_.streams.before_own(stream); }

  lane stream;

protected:
  program_context &context_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_CONTEXT_CUH
