//===- Buffers.cuh - CUDA's memory, and its adjoints ------------*- C++ -*-===//
//
// A *buffer* is a range of bytes that is saved, moved and given an adjoint as a
// whole. It is all of an allocation, unless steps are known to touch only small
// parts of that. Buffers do not overlap: when a step needs a range that spans
// several, they end, and a merged one takes their place.
//
// A pointer reaches the runtime with a shadow. That is the place of its adjoint
// if the caller gave one, null if it has none, and the pointer itself if it is
// for us to supply one. We do so when first asked.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_BUFFERS_CUH
#define CLAD_RUNTIME_HOST_BUFFERS_CUH

#include "clad/Runtime/Host/Roots.cuh"
#include "clad/Runtime/Host/Workspace.cuh"
#include "clad/Runtime/HostScratch.h"

#include <deque>

namespace clad::detail {

struct buffer;
struct version;

/// An allocation of CUDA's, or a variable of the device.
struct known_allocation {
  char *base;
  std::size_t bytes;
  cudaMemoryType kind;
  /// Where its past contents go, and an adjoint that is device memory.
  int device;

  /// Whether this call allocated it, and whether nobody else will know of it.
  bool is_new = false, is_private = false;
  /// Whether what lies in no buffer has never been written.
  bool is_undefined = false;
  /// Whether it is registered memory of this call's own.
  bool is_local = false;
  /// The primal has freed it, and we have not put that off.
  bool is_freed = false, is_gone = false;

  root_table roots{range()};
  /// By their starts. There is no other if one is \c whole.
  std::map<char *, buffer *> buffers = {};
  buffer *whole = nullptr;
  /// Managed memory that mirrors all of it, as host code may go anywhere.
  char *adjoint = nullptr;

  byte_range range() const { return byte_range::at(base, bytes); }
  bool holds(const char *pointer) const {
    return pointer >= base && pointer < base + bytes;
  }
  /// Whether it may hold bytes that are not the primal's, and that change.
  bool is_shared() const { return !is_new && !is_local && roots.is_pool(); }
};

struct buffer {
  known_allocation *parent;
  char *base;
  std::size_t bytes;

  /// The adjoint that we supply, unless the buffer is pinned or merged.
  char *adjoint = nullptr;
  bool expects_adjoint = false;
  /// Whether it may have held something that depends on a selected input.
  bool is_varied = parent->kind != cudaMemoryTypeDevice;
  /// Whether kernels find it without being told, so that it cannot be moved.
  /// Such a buffer is whole.
  bool is_fixed = false;
  bool has_copied_pointers = false;
  /// Whether it starts as fresh memory.
  bool is_undefined = parent->is_undefined;

  buffer *merged_into = nullptr;
  /// How many merges in a row have led to it.
  unsigned generation = 0;

  /// See History.cuh.
  version *latest = nullptr, *at_home = nullptr;
  long long first_step = -1;
  bool is_written = false;
  /// Whether its last needed version was used by one step, and then
  /// overwritten.
  bool is_streamed = false;

  /// See Changes.cuh.
  version *original = nullptr;
  char *changes = nullptr;
  bool has_unmarked_changes = false;

  /// The shadows that have been put into its adjoint, by their place.
  std::map<char *, char *> links = {};

  byte_range range() const { return byte_range::at(base, bytes); }
  /// The buffer that has its adjoint.
  buffer &outermost() {
    if (merged_into)
      merged_into = &merged_into->outermost();
    return merged_into ? *merged_into : *this;
  }
};

class buffer_table {
public:
  buffer_table(workspace &memory, stream_order &streams)
      : memory_(memory), streams_(streams) {}
  buffer_table(const buffer_table &) = delete;
  buffer_table &operator=(const buffer_table &) = delete;
  ~buffer_table() {
    for (known_allocation &a : allocations)
      if (a.adjoint)
        cudaFree(a.adjoint);
  }

  /// Freed ones too, and merged ones.
  std::deque<known_allocation> allocations;
  std::deque<buffer> all;
  /// Those that have been merged, in order.
  std::vector<buffer *> ended;
  /// The adjoints of pageable and pinned memory.
  host_scratch host;

  known_allocation *known(const void *pointer) const {
    const auto *address = static_cast<const char *>(pointer);
    auto next = live_.upper_bound(address);
    known_allocation *below =
        next == live_.begin() ? nullptr : std::prev(next)->second;
    return below && below->holds(address) ? below : nullptr;
  }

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
    char *start = pointer_pair(base, nullptr).primal;
    allocations.push_back({start, bytes, attributes.type,
                           attributes.type == cudaMemoryTypeDevice
                               ? attributes.device
                               : current_device()});
    // Code that we cannot see may have freed what was here.
    while (known_allocation *stale = known(start))
      remove(*stale);
    live_.erase(live_.lower_bound(start), live_.lower_bound(start + bytes));
    return *(live_[start] = &allocations.back());
  }

  void remove(known_allocation &a) {
    a.is_freed = a.is_gone = true;
    live_.erase(a.base);
    for (auto [start, b] : a.buffers) {
      b->at_home = nullptr;
      if (b->expects_adjoint)
        memory_.forget_adjoint(b->bytes);
    }
  }

  /// The buffer that holds what \p a has of \p range, which is something.
  buffer &cover(known_allocation &a, byte_range range) {
    return a.whole ? *a.whole : cover_part(a, range.clipped(a.range()));
  }
  buffer &whole(known_allocation &a) { return cover(a, a.range()); }

  /// All of \p a, for a kernel that finds it by itself.
  buffer &fix(known_allocation &a) {
    buffer *b = &whole(a);
    // Its changes so far are not marked, so those versions must not come home.
    if (!b->is_fixed && b->is_written && a.is_shared())
      b = &merge(a, a.range());
    b->has_unmarked_changes |= !b->is_fixed && b->is_written;
    b->is_fixed = true;
    return *b;
  }

  /// \p pointer, without a shadow that only leads to where we keep its adjoint.
  pointer_pair plain(const known_allocation *a, pointer_pair pointer) const {
    bool is_ours =
        pointer.is_listed() && (a && a->adjoint ? pointer.shadow - a->adjoint ==
                                                      pointer.primal - a->base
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

  void expect_adjoint(buffer &b, pointer_pair pointer) {
    if (pointer.shadow == pointer.primal &&
        b.parent->kind != cudaMemoryTypeHost &&
        !std::exchange(b.expects_adjoint, true))
      memory_.expect_adjoint(b.bytes);
  }

  /// Whether the adjoint at \p pointer, into \p b or none, can be other than 0.
  static bool has_adjoint(buffer *b, pointer_pair pointer) {
    return pointer.is_listed() ||
           (pointer.shadow &&
            (!b || b->outermost().adjoint || b->parent->adjoint ||
             b->parent->kind == cudaMemoryTypeHost));
  }

  /// Where that adjoint is. It is made if need be.
  cudaError_t adjoint_of(buffer *b, pointer_pair pointer, char *&place) {
    if (pointer.shadow != pointer.primal) {
      place = pointer.shadow;
    } else if (!b) {
      place = static_cast<char *>(host.adjoint_of(pointer.primal));
    } else if (b->parent->kind == cudaMemoryTypeHost) {
      place = pinned_adjoint_of(*b->parent, pointer.primal);
    } else if (b->parent->adjoint ||
               (b->parent->kind == cudaMemoryTypeManaged && b->parent->whole)) {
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

  /// The same for code that may touch all of the allocation.
  cudaError_t whole_adjoint_of(pointer_pair pointer, char *&place) {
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

  /// The reverse sweep has passed the first step that touched \p b.
  void retire(buffer &b) {
    if (b.adjoint && b.parent->kind == cudaMemoryTypeDevice)
      memory_.release(b.adjoint);
  }

private:
  using place = std::map<char *, buffer *>::iterator;

  /// The first buffer of \p a that ends after \p range begins.
  static place first_in(known_allocation &a, byte_range range) {
    auto next = a.buffers.upper_bound(address(range.begin));
    return next != a.buffers.begin() &&
                   std::prev(next)->second->range().end > range.begin
               ? std::prev(next)
               : next;
  }

  buffer &cover_part(known_allocation &a, byte_range range) {
    // A buffer that keeps growing does so by doubling.
    constexpr unsigned exact_merges = 4;
    byte_range wanted = range;
    if (auto i = first_in(a, range);
        i != a.buffers.end() && i->second->range().overlaps(range)) {
      byte_range held = i->second->range();
      if (held.holds(range))
        return *i->second;
      long long step = i->second->generation < exact_merges ? 0 : held.size();
      wanted = range.hull(held + (range.end > held.end ? step : -step));
    }
    return merge(a, wanted.clipped(a.range()));
  }

  /// Makes a buffer of \p range and of all that overlap it.
  buffer &merge(known_allocation &a, byte_range range) {
    auto first = first_in(a, range), last = first;
    for (; last != a.buffers.end() && last->second->range().overlaps(range);
         ++last)
      range = range.hull(last->second->range());
    if (2 * range.size() > a.bytes) {
      range = a.range();
      first = a.buffers.begin();
      last = a.buffers.end();
    }
    all.push_back({&a, address(range.begin), range.size()});
    buffer &b = all.back();
    bool expects_adjoint = false;
    for (auto i = first; i != last; ++i) {
      buffer &old = *i->second;
      old.merged_into = &b;
      ended.push_back(&old);
      b.generation = std::max(b.generation, old.generation + 1);
      b.is_undefined &= old.is_undefined && !old.is_written;
      b.is_varied |= old.is_varied;
      b.has_copied_pointers |= old.has_copied_pointers;
      if (b.first_step < 0 ||
          (old.first_step >= 0 && old.first_step < b.first_step))
        b.first_step = old.first_step;
      if (old.expects_adjoint)
        memory_.forget_adjoint(old.bytes);
      expects_adjoint |= old.expects_adjoint;
    }
    if (expects_adjoint)
      expect_adjoint(b, {b.base, b.base});
    a.buffers.erase(first, last);
    a.whole = b.bytes == a.bytes ? &b : nullptr;
    return *(a.buffers[b.base] = &b);
  }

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
  std::map<const char *, known_allocation *> live_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_BUFFERS_CUH
