//===- Buffers.cuh - CUDA's memory, and its adjoints ------------*- C++ -*-===//
// A pointer reaches the runtime with a shadow. That is the place of its adjoint
// if the caller gave one, null if it has none, and the pointer itself if it is
// for us to supply one. We do so when first asked.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_BUFFERS_CUH
#define CLAD_RUNTIME_HOST_BUFFERS_CUH

#include "clad/Runtime/Host/Workspace.cuh"
#include "clad/Runtime/HostScratch.h"

#include "clad/Runtime/Log/Buffers.h"

namespace clad::detail {

class buffer_table : public buffer_list {
public:
  buffer_table(log_backend &backend, workspace &memory, stream_order &streams)
      : buffer_list(backend), memory_(memory), streams_(streams) {}
  ~buffer_table() {
    for (known_allocation &a : allocations)
      if (a.adjoint)
        cudaFree(a.adjoint);
  }

  /// The adjoints of pageable and pinned memory.
  host_scratch host;

  /// Null if CUDA does not know the memory.
  known_allocation *find(const void *pointer) {
    if (known_allocation *found = known(pointer))
      return found;
    allocation extent = allocation_if_any(pointer);
    return extent.bytes ? &add(extent.base, extent.bytes) : nullptr;
  }

  known_allocation &add(const void *base, std::size_t bytes) {
    cudaPointerAttributes attributes = {};
    cudaPointerGetAttributes(&attributes, base);
    return buffer_list::add(pointer_pair(base, nullptr).primal, bytes,
                            static_cast<memory_kind>(attributes.type),
                            attributes.type == cudaMemoryTypeDevice
                                ? attributes.device
                                : current_device());
  }

  /// \p pointer, without a shadow that only leads to where we keep its adjoint.
  pointer_pair plain(const known_allocation *a, pointer_pair pointer) const {
    char *ours = !a                        ? nullptr
                 : a->adjoint || !a->whole ? a->adjoint
                                           : a->whole->adjoint;
    bool is_ours = pointer.is_listed() &&
                   (ours ? pointer.shadow - ours == pointer.primal - a->base
                         : host.holds(pointer.shadow));
    return {pointer.primal, is_ours ? pointer.primal : pointer.shadow};
  }

  /// Makes \p pointer a root of \p a, through which a step touches \p used.
  void bind(known_allocation &a, pointer_pair pointer, footprint used = {}) {
    byte_range touched = used.touched();
    bool is_bounded = touched.empty() || a.range().holds(touched);
    root_table::root *r = nullptr;
    if (a.roots.bind(plain(&a, pointer), r)) {
      char *start = is_bounded && !touched.empty() ? address(touched.begin)
                    : a.holds(pointer.primal)      ? pointer.primal
                                                   : a.base;
      known_allocation *other =
          note_adjoint(pointer.shadow + (start - pointer.primal));
      r->room = other ? other->range() : byte_range{0, byte_range::unbounded};
    }
    r->is_used |= !touched.empty();
    r->is_written |= !used.written.empty();
    r->is_unbounded |= !is_bounded;
    if (is_bounded)
      r->reach = r->reach.hull(touched);
  }

  /// The caller has an adjoint at \p place. Gives its allocation, if any.
  known_allocation *note_adjoint(const char *place) {
    known_allocation *a = find(place);
    if (a)
      a->roots.adjoints.insert(place);
    return a;
  }

  /// Whether the adjoint at \p pointer, into \p b or none, can be other than 0.
  static bool has_adjoint(buffer *b, pointer_pair pointer) {
    return pointer.is_listed() ||
           (pointer.shadow &&
            (!b || b->outermost().adjoint || b->parent->adjoint ||
             b->parent->kind == memory_kind::pinned));
  }

  /// Where that adjoint is. It is made if need be.
  cudaError_t adjoint_of(buffer *b, pointer_pair pointer, char *&place) {
    if (pointer.shadow != pointer.primal) {
      place = pointer.shadow;
    } else if (!b) {
      place = static_cast<char *>(host.adjoint_of(pointer.primal));
    } else if (b->parent->kind == memory_kind::pinned) {
      place = pinned_adjoint_of(*b->parent, pointer.primal);
    } else if (b->parent->adjoint ||
               (b->parent->kind == memory_kind::managed && b->parent->whole)) {
      return managed_adjoint_of(*b->parent, pointer.primal, place);
    } else {
      buffer &owner = b->outermost();
      if (!owner.adjoint)
        CLAD_DETAIL_TRY(memory_.allocate_zeroed(
            owner.adjoint, owner.bytes, owner.parent->device, owner.base));
      place = owner.adjoint + (pointer.primal - owner.base);
    }
    return cudaSuccess;
  }

  /// Gives \p b, of the device, an adjoint without clearing it, if it has none.
  cudaError_t start_stale_adjoint(buffer &b) {
    if (b.adjoint)
      return cudaSuccess;
    CLAD_DETAIL_TRY(
        memory_.allocate(b.adjoint, b.bytes, b.parent->device, b.base));
    memory_.stale.add(byte_range::at(b.adjoint, b.bytes));
    return cudaSuccess;
  }

  /// The same as adjoint_of(), for code that may touch all of the allocation.
  cudaError_t whole_adjoint_of(pointer_pair pointer, char *&place) {
    CLAD_DETAIL_TRY(memory_.settle());
    known_allocation *a = pointer.is_listed() ? nullptr : find(pointer.primal);
    buffer *b = a ? &whole(*a) : nullptr;
    if (b)
      expect_adjoint(*b, pointer);
    return adjoint_of(b, pointer, place);
  }

  char *pinned_adjoint_of(const known_allocation &a, char *pointer) {
    return host.mirror(a.base, a.bytes) + (pointer - a.base);
  }

  /// One that host code can use too.
  cudaError_t managed_adjoint_of(known_allocation &a, char *pointer,
                                 char *&place) {
    if (!a.adjoint)
      CLAD_DETAIL_TRY(create_managed_adjoint(a));
    place = a.adjoint + (pointer - a.base);
    return cudaSuccess;
  }

  /// Frees the adjoints of \p a, which is gone.
  void release_adjoints(known_allocation &a) {
    for (auto [start, b] : a.buffers)
      if (b->adjoint)
        memory_.release(b->adjoint);
    if (a.adjoint)
      cudaFree(std::exchange(a.adjoint, nullptr));
    if (a.kind == memory_kind::pinned)
      host.clear(a.base, a.bytes);
  }

private:
  cudaError_t create_managed_adjoint(known_allocation &a) {
    CLAD_DETAIL_TRY(cudaMallocManaged(&a.adjoint, a.bytes));
    CLAD_DETAIL_TRY(streams_.before_own());
    CLAD_DETAIL_TRY(cudaMemsetAsync(a.adjoint, 0, a.bytes, streams_.current()));
    for (auto [start, b] : a.buffers) {
      if (!b->adjoint)
        continue;
      CLAD_DETAIL_TRY(cudaMemcpyAsync(a.adjoint + (start - a.base), b->adjoint,
                                      b->bytes, cudaMemcpyDefault,
                                      streams_.current()));
      memory_.release(b->adjoint);
    }
    return streams_.synchronize();
  }

  workspace &memory_;
  stream_order &streams_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_BUFFERS_CUH
