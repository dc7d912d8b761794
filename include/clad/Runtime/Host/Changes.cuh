//===- Changes.cuh - The bytes of a pool that change ------------*- C++ -*-===//
//
// A buffer in a pool may span adjoints and other tensors, which change
// while the gradient runs. To put an old version back would undo that. So such
// a buffer has a mask, with a bit for each byte in which some version differs
// from the original one, and only those bytes are put back.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_CHANGES_CUH
#define CLAD_RUNTIME_HOST_CHANGES_CUH

#include "clad/Runtime/Host/Context.cuh"

namespace clad::detail {

/// Marks the bytes in which \p home and \p other differ, or else copies the
/// marked ones home. Each thread has one byte of the mask.
template <class = void>
__global__ void sift_changes(char *home, const char *other, unsigned char *mask,
                             std::size_t bytes, bool is_marking) {
  std::size_t group = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (8 * group >= bytes)
    return;
  unsigned bits = mask[group];
  for (std::size_t i = 8 * group; i < 8 * group + 8 && i < bytes; ++i) {
    if (is_marking)
      bits |= (home[i] != other[i]) << i % 8;
    else if (bits >> i % 8 & 1)
      home[i] = other[i];
  }
  mask[group] = bits;
}

class change_mask {
public:
  change_mask(program_context &context, buffer &b) : context_(context), b_(b) {}

  /// Whether it has all the changes.
  bool is_complete() const { return b_.changes && !b_.has_unmarked_changes; }

  /// Adds the bytes in which the buffer differs from \p earlier.
  cudaError_t mark(const char *earlier) {
    if (!b_.changes)
      CLAD_DETAIL_TRY(context_.memory.allocate_zeroed(
          b_.changes, b_.bytes / 8 + 1, b_.parent->device));
    return sift(earlier, /*is_marking=*/true);
  }

  cudaError_t put_back(const char *contents) {
    return sift(contents, /*is_marking=*/false);
  }

private:
  cudaError_t sift(const char *other, bool is_marking) {
    constexpr unsigned threads = 256;
    void *arguments[] = {&b_.base, &other, &b_.changes, &b_.bytes, &is_marking};
    return context_.streams.on(b_.parent->device, [&](cudaStream_t stream) {
      return cudaLaunchKernel(context_.sifter, b_.bytes / 8 / threads + 1,
                              threads, arguments, 0, stream);
    });
  }

  program_context &context_;
  buffer &b_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_CHANGES_CUH
