//===- DeviceMemory.cuh - CUDA's back end for the log -----------*- C++ -*-===//
//
// A buffer in a pool may span adjoints and other tensors, which change while
// the gradient runs. To put an old version back would undo that. So such a
// buffer has a mask, with a bit for each byte in which some version differs
// from the original one, and only those bytes are put back.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_DEVICEMEMORY_CUH
#define CLAD_RUNTIME_HOST_DEVICEMEMORY_CUH

#include "clad/Runtime/Host/Spill.cuh"
#include "clad/Runtime/Log/Steps.h"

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

class device_memory final : public log_backend {
public:
  device_memory(workspace &memory, stream_order &streams)
      : spill(memory, streams), memory_(memory), streams_(streams) {}

  ~device_memory() override {
    for (const timing &t : timings_)
      for (cudaEvent_t event : t.events)
        cudaEventDestroy(event);
  }

  host_spill spill;

  /// An instance of sift_changes.
  const void *sifter = nullptr;
  /// Of merge_adjoints().
  cudaError_t merge_status = cudaSuccess;

  log_status allocate(char *&slot, const buffer &like) override {
    if (is_pageable(like)) {
      slot = static_cast<char *>(std::malloc(like.bytes));
      return slot ? cudaSuccess : cudaErrorMemoryAllocation;
    }
    auto take = [&] {
      cudaError_t status =
          memory_.allocate(slot, like.bytes, like.parent->device, like.base);
      if (status == cudaErrorMemoryAllocation)
        cudaGetLastError();
      return status;
    };
    cudaError_t status = take();
    if (status != cudaErrorMemoryAllocation || !spill.pinned())
      return status;
    spill.trim(0);
    return take();
  }
  void release(char *&slot, const buffer &like) override {
    if (is_pageable(like))
      std::free(std::exchange(slot, nullptr));
    else if (spill.holds(slot))
      spill.release(slot);
    else
      memory_.release(slot);
  }
  log_status copy(char *to, const char *from, const buffer &like) override {
    if (!is_pageable(like))
      return copy(to, from, like.bytes, like.parent->device);
    std::memcpy(to, from, like.bytes);
    return {};
  }

  // A budget is for all kinds of memory.
  std::size_t room_away() override { return has_budget() ? 0 : spill.room(); }
  std::size_t bytes_away() const override { return spill.pinned(); }
  bool send_away(char *&slot, const buffer &like) override {
    return !has_budget() && !is_pageable(like) &&
           spill.send(slot, like, headroom() / 2);
  }
  bool prefetch(char *slot) override {
    return spill.prefetch(slot, headroom());
  }
  log_status fetch(char *slot, char *&place) override {
    return spill.fetch(slot, place, headroom());
  }

  log_status time(const std::function<log_status()> &work,
                  double &milliseconds) override {
    timing &t = timings_.emplace_back(timing{&milliseconds});
    auto mark = [&](cudaEvent_t &event) {
      return streams_.on(any_device, [&](cudaStream_t stream) {
        CLAD_DETAIL_TRY(cudaEventCreate(&event));
        return cudaEventRecord(event, stream);
      });
    };
    CLAD_DETAIL_TRY(mark(t.events[0]));
    CLAD_DETAIL_TRY(work());
    return mark(t.events[1]);
  }
  log_status finish_timing() override {
    CLAD_DETAIL_TRY(streams_.synchronize());
    for (const timing &t : timings_)
      if (float taken = 0;
          t.events[1] &&
          cudaEventElapsedTime(&taken, t.events[0], t.events[1]) == cudaSuccess)
        *t.milliseconds += taken;
    return {};
  }

  log_status mark_changes(buffer &b, const char *original) override {
    if (!b.changes)
      CLAD_DETAIL_TRY(memory_.allocate_zeroed(b.changes, b.bytes / 8 + 1,
                                              b.parent->device));
    return sift(b, original, /*is_marking=*/true);
  }

  log_status bring_home(buffer &b, const char *slot) override {
    if (has_all_changes(b) && !b.parent->is_gone)
      return sift(b, slot, /*is_marking=*/false);
    return b.parent->roots.adjoints.empty() ? copy(b.base, slot, b)
                                            : refuse_shared();
  }

  /// What a step leaves in the primal's memory is marked, unlike what it does
  /// to adjoints.
  log_status reverse(step &s) override {
    std::vector<std::pair<buffer *, char *>> copies;
    for (access &a : s.accesses) {
      buffer &b = *a.target;
      if (!a.clobbers || !has_all_changes(b))
        continue;
      char *&earlier = copies.emplace_back(&b, nullptr).second;
      CLAD_DETAIL_TRY(allocate(earlier, b));
      CLAD_DETAIL_TRY(copy(earlier, b.base, b));
      for (byte_range adjoint : s.listed_adjoints())
        if (adjoint.clipped(b.range()).size() == b.bytes)
          return refuse_shared();
    }
    CLAD_DETAIL_TRY(s.prepare());
    CLAD_DETAIL_TRY(s.reverse());
    for (auto [b, earlier] : copies) {
      for (byte_range adjoint : s.listed_adjoints())
        if (byte_range part = adjoint.clipped(b->range()); !part.empty())
          CLAD_DETAIL_TRY(copy(earlier + (address(part.begin) - b->base),
                               address(part.begin), part.size(),
                               b->parent->device));
      CLAD_DETAIL_TRY(mark_changes(*b, earlier));
      memory_.release(earlier);
    }
    return {};
  }

  log_status settle_adjoints() override { return memory_.settle(); }

  void merge_adjoints(buffer &part, buffer &merged) override {
    if (!merge_status)
      merge_status = memory_.settle();
    if (!part.adjoint || merge_status)
      return;
    int device = merged.parent->device;
    if (!merged.adjoint)
      merge_status = memory_.allocate_zeroed(merged.adjoint, merged.bytes,
                                             device, merged.base);
    if (!merge_status)
      merge_status = copy(merged.adjoint + (part.base - merged.base),
                          part.adjoint, part.bytes, device);
    memory_.release(part.adjoint);
  }
  void retire(buffer &b) override {
    if (b.adjoint && !b.is_adjoint_held &&
        b.parent->kind == memory_kind::device)
      memory_.release(b.adjoint);
  }

private:
  static bool is_pageable(const buffer &b) {
    return b.parent->kind == memory_kind::pageable;
  }
  static bool has_all_changes(const buffer &b) {
    return b.changes && !b.has_unmarked_changes;
  }

  // The limit is half of this, until nothing else helps.
  std::size_t available() override {
    return memory_.available() * (takes_all_ ? 2 : 1);
  }
  bool find_more() override { return !std::exchange(takes_all_, true); }
  /// What near copies may take of the other half.
  std::size_t headroom() { return takes_all_ ? 0 : limit() - limit() / 8; }

  log_status refuse_shared() {
    return refuse(
        "an adjoint cannot be told from the memory that must be put back in "
        "its allocation; keep the adjoints in another allocation");
  }

  cudaError_t copy(char *to, const char *from, std::size_t bytes, int device) {
    return streams_.on(device, [&](cudaStream_t stream) {
      return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
    });
  }

  cudaError_t sift(buffer &b, const char *other, bool is_marking) {
    constexpr unsigned threads = 256;
    void *arguments[] = {&b.base, &other, &b.changes, &b.bytes, &is_marking};
    return streams_.on(b.parent->device, [&](cudaStream_t stream) {
      return cudaLaunchKernel(sifter, b.bytes / 8 / threads + 1, threads,
                              arguments, 0, stream);
    });
  }

  workspace &memory_;
  stream_order &streams_;
  struct timing {
    double *milliseconds;
    cudaEvent_t events[2] = {};
  };
  std::deque<timing> timings_;
  bool takes_all_ = false;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_DEVICEMEMORY_CUH
