//===- Buffers.cuh - CUDA's allocations, and their adjoints -----*- C++ -*-===//
//
// A pointer reaches the runtime with a shadow. That is the place of its adjoint
// if the caller gave one, null if it has none, and the pointer itself if it is
// for us to supply one. We do so for the whole allocation, when first asked.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_PROGRAM_BUFFERS_CUH
#define CLAD_RUNTIME_PROGRAM_BUFFERS_CUH

#include "clad/Runtime/HostTape.h"
#include "clad/Runtime/Program/Cells.h"
#include "clad/Runtime/Program/Workspace.cuh"

#include <deque>

namespace clad::detail {

struct version;

/// An allocation, or a variable of the device.
struct buffer {
  char *base;
  std::size_t bytes;
  cudaMemoryType kind;
  /// Where its past contents go, and an adjoint that is device memory.
  int device;

  /// The adjoint that we supply, unless the buffer is pinned.
  char *adjoint = nullptr;
  bool expects_adjoint = false;
  /// Whether it may have held something that depends on a selected input.
  bool is_varied = kind != cudaMemoryTypeDevice;
  /// Whether kernels find it without being told, so that it cannot be moved.
  bool is_fixed = false;
  /// Whether this call allocated it, and whether nobody else will know of it.
  bool is_new = false, is_private = false;
  /// Whether it is registered memory of this call's own.
  bool is_local = false;
  /// The primal has freed it, and we have not put that off.
  bool is_freed = false, is_gone = false;
  bool has_copied_pointers = false;

  /// See History.cuh.
  version *latest = nullptr, *at_home = nullptr;
  long long first_step = -1;
  /// Whether its last needed version was used by one step, and then
  /// overwritten.
  bool is_streamed = false;

  /// Pointers into it that have been seen, with their shadows.
  std::map<char *, char *> roots = {};
  /// Those through which derivatives were written to the adjoint we supply.
  std::set<char *> outputs = {};
  /// The shadows that have been put into that adjoint, by their place.
  std::map<char *, char *> links = {};

  bool holds(const char *pointer) const {
    return pointer >= base && pointer < base + bytes;
  }

  void bind(pointer_pair pointer) {
    is_varied |= pointer.is_listed();
    if (pointer.is_listed())
      roots[pointer.primal] = pointer.shadow;
    else
      roots.emplace(pointer.primal, pointer.primal);
  }

  /// A pointer that came without a shadow is taken to stem from the nearest
  /// root below it.
  pointer_pair with_shadow(char *pointer) const {
    if (roots.empty())
      return {pointer, pointer};
    auto root = roots.upper_bound(pointer);
    if (root != roots.begin())
      --root;
    return {pointer, root->second + (pointer - root->first)};
  }
};

class buffer_table {
public:
  buffer_table(workspace &memory, stream_order &streams)
      : memory_(memory), streams_(streams) {}
  buffer_table(const buffer_table &) = delete;
  buffer_table &operator=(const buffer_table &) = delete;
  ~buffer_table() {
    for (buffer &b : all)
      if (b.adjoint && b.kind == cudaMemoryTypeManaged)
        cudaFree(b.adjoint);
  }

  /// Freed ones too.
  std::deque<buffer> all;
  /// The adjoints of pageable and pinned memory.
  host_scratch host;

  buffer *known(const void *pointer) const {
    const auto *address = static_cast<const char *>(pointer);
    auto next = live_.upper_bound(address);
    buffer *below = next == live_.begin() ? nullptr : std::prev(next)->second;
    return below && below->holds(address) ? below : nullptr;
  }

  /// Null if CUDA does not know the memory.
  buffer *find(const void *pointer) {
    if (buffer *found = known(pointer))
      return found;
    allocation extent = allocation_if_any(pointer);
    return extent.bytes ? &add(extent.base, extent.bytes) : nullptr;
  }

  buffer &add(const void *base, std::size_t bytes) {
    cudaPointerAttributes attributes = {};
    cudaPointerGetAttributes(&attributes, base);
    char *start = pointer_pair(base, nullptr).primal;
    all.push_back({start, bytes, attributes.type,
                   attributes.type == cudaMemoryTypeDevice ? attributes.device
                                                           : current_device()});
    // Code that we cannot see may have freed what was here.
    while (buffer *stale = known(start))
      remove(*stale);
    live_.erase(live_.lower_bound(start), live_.lower_bound(start + bytes));
    return *(live_[start] = &all.back());
  }

  void remove(buffer &b) {
    b.is_freed = b.is_gone = true;
    b.at_home = nullptr;
    live_.erase(b.base);
    if (b.expects_adjoint)
      memory_.forget_adjoint(b.bytes);
  }

  void expect_adjoint(buffer &b, pointer_pair pointer) {
    if (pointer.shadow == pointer.primal && b.kind != cudaMemoryTypeHost &&
        !std::exchange(b.expects_adjoint, true))
      memory_.expect_adjoint(b.bytes);
  }

  /// Whether the adjoint at \p pointer, into \p b or none, can be other than 0.
  static bool has_adjoint(const buffer *b, pointer_pair pointer) {
    return pointer.is_listed() ||
           (pointer.shadow &&
            (!b || b->adjoint || b->kind == cudaMemoryTypeHost));
  }

  /// Where that adjoint is. It is made if need be.
  cudaError_t adjoint_of(buffer *b, pointer_pair pointer, char *&place) {
    if (pointer.shadow != pointer.primal) {
      place = pointer.shadow;
    } else if (!b || b->kind == cudaMemoryTypeHost) {
      place = static_cast<char *>(host.adjoint_of(pointer.primal));
    } else {
      if (!b->adjoint)
        CLAD_DETAIL_TRY(create_adjoint(*b));
      place = b->adjoint + (pointer.primal - b->base);
    }
    return cudaSuccess;
  }

  /// The reverse sweep has passed the first step that touched \p b.
  void retire(buffer &b) {
    if (b.adjoint && b.kind == cudaMemoryTypeDevice)
      memory_.release(b.adjoint);
  }

private:
  cudaError_t create_adjoint(buffer &b) {
    if (b.kind == cudaMemoryTypeDevice)
      return memory_.allocate_zeroed(b.adjoint, b.bytes, b.device);
    CLAD_DETAIL_TRY(cudaMallocManaged(&b.adjoint, b.bytes));
    CLAD_DETAIL_TRY(streams_.before_own());
    CLAD_DETAIL_TRY(cudaMemsetAsync(b.adjoint, 0, b.bytes, streams_.current()));
    return streams_.synchronize();
  }

  workspace &memory_;
  stream_order &streams_;
  std::map<const char *, buffer *> live_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_PROGRAM_BUFFERS_CUH
