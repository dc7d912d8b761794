//===- Outputs.cuh - Listed objects that get new buffers --------*- C++ -*-===//
//
// clad/Runtime/Owners.h moves their seeds, which may be in any kind of memory.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_OUTPUTS_CUH
#define CLAD_RUNTIME_HOST_OUTPUTS_CUH

#include "clad/Runtime/Host/Transfers.cuh"
#include "clad/Runtime/Owners.h"

#include <functional>

namespace clad::detail {

/// What the two modes share.
class cuda_derivatives : public owned_memory {
public:
  byte_range allocation_of(const char *pointer) override {
    allocation found = allocation_if_any(pointer);
    return found.bytes ? byte_range{found.base - pointer,
                                    found.base + found.bytes - pointer}
                       : byte_range();
  }
};

class program_adjoints : public cuda_derivatives {
public:
  /// \p check takes the status of each call of CUDA, and sets \p has_failed.
  program_adjoints(program_context &context, const bool &has_failed,
                   std::function<void(cudaError_t)> check)
      : context_(context), has_failed_(has_failed), check_(std::move(check)) {}

  char *derivative_of(pointer_pair buffer) override {
    char *adjoint = nullptr;
    if (buffer.shadow && !has_failed_)
      check_(context_.buffers.whole_adjoint_of(buffer, adjoint));
    return adjoint;
  }
  char *zeros(std::size_t bytes, const char *like) override {
    if (!allocation_if_any(like).bytes)
      return owned_memory::zeros(bytes, like);
    char *block = nullptr;
    check_(
        context_.memory.allocate_zeroed(block, bytes, device_of(like), like));
    return block;
  }
  /// That is the reverse of a copy.
  void move(char *to, char *from, std::size_t bytes,
            const cell_layout &element) override {
    if (!has_failed_)
      check_(transfer(context_, {nullptr, from, 0}, {nullptr, to, 0}, 0, bytes,
                      1, context_.streams.current(), element)
                 .reverse());
  }
  void refuse(const char *why) override { check_(context_.refuse(why)); }

private:
  program_context &context_;
  const bool &has_failed_;
  std::function<void(cudaError_t)> check_;
  device_guard guard_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_OUTPUTS_CUH
