//===- Tangents.cuh - Tangents that the caller did not give -----*- C++ -*-===//
//
// They are found from the primal's address, and made when first needed, in the
// same kind of memory. A tangent mirrors all of an allocation, unless steps are
// known to touch only small parts of that.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_TANGENTS_CUH
#define CLAD_RUNTIME_HOST_TANGENTS_CUH

#include "clad/Runtime/Host/Cells.h"
#include "clad/Runtime/Host/Devices.cuh"
#include "clad/Runtime/HostScratch.h"
#include "clad/Runtime/Launch/Ranges.h"

#include <map>

namespace clad::detail {

inline cudaMemoryType kind_of(const void *pointer) {
  cudaPointerAttributes attributes = {};
  cudaPointerGetAttributes(&attributes, pointer);
  return attributes.type;
}

class tangent_table {
public:
  struct part {
    byte_range range;
    /// It starts as far before the tangent as keeps the primal's alignment.
    char *memory;

    char *tangent_of(const char *pointer) const {
      return memory + range.begin % 256 + (pointer - address(range.begin));
    }
  };
  /// An allocation of CUDA's, or a variable.
  struct block {
    byte_range range;
    cudaMemoryType kind;
    /// They do not overlap.
    std::vector<part> parts = {};
    /// How many it has had. Each takes an allocation, which is slow.
    unsigned made = 0;
  };

  tangent_table() = default;
  tangent_table(const tangent_table &) = delete;
  tangent_table &operator=(const tangent_table &) = delete;
  ~tangent_table() {
    while (!blocks_.empty())
      forget(blocks_.begin()->first);
  }

  host_scratch pageable;

  void add(const char *base, std::size_t bytes, cudaMemoryType kind) {
    blocks_.insert({base, {byte_range::at(base, bytes), kind}});
  }

  block *known(const char *pointer) {
    auto next = blocks_.upper_bound(pointer);
    return next != blocks_.begin() &&
                   pointer < address(std::prev(next)->second.range.end)
               ? &std::prev(next)->second
               : nullptr;
  }
  /// Null if CUDA does not know the memory.
  block *find(const char *pointer) {
    if (block *found = known(pointer))
      return found;
    allocation extent = allocation_if_any(pointer);
    if (extent.bytes)
      add(extent.base, extent.bytes, kind_of(pointer));
    return known(pointer);
  }

  /// Frees the tangents of the block at \p base, and gives its range.
  byte_range forget(const char *base) {
    auto gone = blocks_.extract(base);
    if (!gone)
      return {};
    for (const part &p : gone.mapped().parts)
      release(gone.mapped(), p);
    return gone.mapped().range;
  }

  /// \p pointer, without a shadow that only leads to where we keep its tangent.
  pointer_pair plain(const block *b, pointer_pair pointer) const {
    bool is_ours =
        pointer.is_listed() &&
        (b ? b->parts.size() == 1 &&
                 b->parts[0].tangent_of(pointer.primal) == pointer.shadow
           : pageable.holds(pointer.shadow));
    return {pointer.primal, is_ours ? pointer.primal : pointer.shadow};
  }

  /// Whether anything in \p range can have a tangent other than 0.
  static bool has_any(const block &b, byte_range range) {
    return std::any_of(b.parts.begin(), b.parts.end(),
                       [&](const part &p) { return p.range.overlaps(range); });
  }

  /// Gives the tangent at \p pointer, which has room for that of \p range. This
  /// may move others, unless they are of the whole block.
  static cudaError_t cover(block &b, const char *pointer, byte_range range,
                           char *&tangent) {
    constexpr unsigned most_parts = 64;
    range = range.clipped(b.range);
    for (const part &p : b.parts) {
      tangent = p.tangent_of(pointer);
      if (p.range.holds(range))
        return cudaSuccess;
    }
    for (const part &p : b.parts)
      if (p.range.overlaps(range))
        range = range.hull(p.range);
    if (2 * range.size() > b.range.size() || ++b.made > most_parts)
      range = b.range;

    device_guard guard;
    if (int device = device_of(address(range.begin)); device != any_device)
      select_device(device);
    part made = {range, nullptr};
    CLAD_DETAIL_TRY(
        allocate_zeroed(b.kind, made.memory, range.begin % 256 + range.size()));
    std::vector<part> old = std::exchange(b.parts, {made});
    cudaError_t status = cudaSuccess;
    for (const part &p : old) {
      if (!p.range.overlaps(range))
        b.parts.push_back(p);
      else if (cudaError_t moved = move(b, p, made))
        status = moved;
    }
    tangent = made.tangent_of(pointer);
    return status;
  }

private:
  /// The memory may be used next on any stream.
  static cudaError_t allocate_zeroed(cudaMemoryType kind, char *&memory,
                                     std::size_t bytes) {
    if (kind == cudaMemoryTypeManaged)
      CLAD_DETAIL_TRY(cudaMallocManaged(&memory, bytes));
    else if (kind == cudaMemoryTypeHost)
      CLAD_DETAIL_TRY(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
    else
      CLAD_DETAIL_TRY(cudaMalloc(&memory, bytes));
    if (kind == cudaMemoryTypeHost ||
        (kind == cudaMemoryTypeManaged && !kernels_claim_managed_memory())) {
      std::memset(memory, 0, bytes);
      return cudaSuccess;
    }
    CLAD_DETAIL_TRY(cudaMemset(memory, 0, bytes));
    return cudaStreamSynchronize(nullptr);
  }

  static cudaError_t move(const block &b, const part &from, const part &to) {
    const char *start = address(from.range.begin);
    CLAD_DETAIL_TRY(cudaDeviceSynchronize());
    CLAD_DETAIL_TRY(cudaMemcpy(to.tangent_of(start), from.tangent_of(start),
                               from.range.size(), cudaMemcpyDefault));
    CLAD_DETAIL_TRY(cudaStreamSynchronize(nullptr));
    return release(b, from);
  }

  /// Waits for the work that uses the tangent.
  static cudaError_t release(const block &b, const part &p) {
    return b.kind == cudaMemoryTypeHost ? cudaFreeHost(p.memory)
                                        : cudaFree(p.memory);
  }

  std::map<const char *, block> blocks_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_TANGENTS_CUH
