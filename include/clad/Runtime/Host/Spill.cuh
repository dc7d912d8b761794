//===- Spill.cuh - Saved buffers in the host's memory -----------*- C++ -*-===//
//
// The copies go on a stream of their own, so they overlap the program's
// kernels. While one is under way, and once it has been fetched, a buffer also
// has a *near* copy on the device. Without room for that, kernels read pinned
// memory.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_SPILL_CUH
#define CLAD_RUNTIME_HOST_SPILL_CUH

#include "clad/Runtime/Host/Workspace.cuh"
#include "clad/Runtime/Log/Buffers.h"

namespace clad::detail {

/// From glibc, without the names that its headers would add to a program.
long free_host_pages() noexcept __asm__("get_avphys_pages");
int host_page_bytes() noexcept __asm__("getpagesize");

class host_spill {
public:
  host_spill(workspace &memory, stream_order &streams)
      : memory_(memory), streams_(streams) {}
  host_spill(const host_spill &) = delete;
  host_spill &operator=(const host_spill &) = delete;
  ~host_spill() {
    drain();
    for (const copy &c : copies_) {
      cudaFreeHost(c.allocation);
      cudaEventDestroy(c.arrived);
    }
    for (auto [device, side] : sides_) {
      cudaStreamDestroy(side.stream);
      cudaEventDestroy(side.ready);
    }
  }

  /// The bytes that are pinned, and how many more may be.
  std::size_t pinned() const { return pinned_; }
  std::size_t room() {
    if (!most_pinned_)
      most_pinned_ = std::size_t(free_host_pages()) * host_page_bytes() / 2;
    return most_pinned_ - pinned_;
  }
  bool holds(char *slot) const { return slots_.count(slot); }

  /// Near copies may take \p headroom bytes.
  bool send(char *&slot, const buffer &like, std::size_t headroom) {
    copy *c = take_copy(like);
    if (!c)
      return false;
    if (transfer(*c, c->slot, slot) != cudaSuccess) {
      spares_.emplace(&like, c);
      return false;
    }
    c->near = std::exchange(slot, c->slot);
    near_bytes_ += like.bytes;
    slots_[slot] = c;
    leaving_.push_back(c);
    trim(headroom);
    return true;
  }

  /// Gives up the near copies that have only been sent, down to \p most bytes.
  void trim(std::size_t most) {
    while (near_bytes_ > most && !leaving_.empty())
      drop_near(*leaving_.front());
  }

  bool prefetch(char *slot, std::size_t headroom) {
    copy &c = *slots_.at(slot);
    if (c.near) {
      leaving_.remove(&c);
      return true;
    }
    const buffer &like = *c.like;
    if (near_bytes_ + like.bytes > headroom)
      return false;
    if (memory_.allocate(c.near, like.bytes, like.parent->device, like.base) ==
        cudaSuccess) {
      near_bytes_ += like.bytes;
      if (transfer(c, c.near, slot) == cudaSuccess)
        return true;
      drop_near(c);
    }
    cudaGetLastError();
    return false;
  }

  cudaError_t fetch(char *slot, char *&place, std::size_t headroom) {
    copy &c = *slots_.at(slot);
    place = prefetch(slot, headroom) ? c.near : slot;
    return await(c);
  }

  void release(char *&slot) {
    copy &c = *slots_.extract(std::exchange(slot, nullptr)).mapped();
    drop_near(c);
    spares_.emplace(c.like, &c);
  }

  /// The host waits for the copies that are under way.
  void drain() {
    for (auto [device, side] : sides_)
      cudaStreamSynchronize(side.stream);
  }

private:
  struct copy {
    const buffer *like;
    char *allocation = nullptr, *slot = nullptr, *near = nullptr;
    /// Follows its last transfer.
    cudaEvent_t arrived = nullptr;
  };
  struct side_stream {
    cudaStream_t stream = nullptr;
    cudaEvent_t ready = nullptr;
  };

  copy *take_copy(const buffer &like) {
    constexpr std::size_t alignment = 256;
    if (auto spare = spares_.extract(&like))
      return spare.mapped();
    copy c = {&like};
    std::size_t lead = like.range().begin % alignment;
    if (like.bytes > room() ||
        cudaHostAlloc(&c.allocation, lead + like.bytes,
                      cudaHostAllocPortable) != cudaSuccess) {
      cudaGetLastError();
      return nullptr;
    }
    c.slot = c.allocation + lead;
    pinned_ += like.bytes;
    return &copies_.emplace_back(c);
  }

  /// It follows all that is queued, and nothing waits for it yet.
  cudaError_t transfer(copy &c, char *to, const char *from) {
    return streams_.on(c.like->parent->device, [&](cudaStream_t own) {
      side_stream &side = sides_[current_device()];
      if (!side.stream)
        CLAD_DETAIL_TRY(
            cudaStreamCreateWithFlags(&side.stream, cudaStreamNonBlocking));
      for (cudaEvent_t *event : {&side.ready, &c.arrived})
        if (!*event)
          CLAD_DETAIL_TRY(
              cudaEventCreateWithFlags(event, cudaEventDisableTiming));
      CLAD_DETAIL_TRY(cudaEventRecord(side.ready, own));
      CLAD_DETAIL_TRY(cudaStreamWaitEvent(side.stream, side.ready, 0));
      CLAD_DETAIL_TRY(cudaMemcpyAsync(to, from, c.like->bytes,
                                      cudaMemcpyDefault, side.stream));
      return cudaEventRecord(c.arrived, side.stream);
    });
  }

  cudaError_t await(copy &c) {
    return streams_.on(any_device, [&](cudaStream_t own) {
      return cudaStreamWaitEvent(own, c.arrived, 0);
    });
  }

  void drop_near(copy &c) {
    if (!c.near)
      return;
    await(c);
    leaving_.remove(&c);
    near_bytes_ -= c.like->bytes;
    memory_.release(c.near);
  }

  workspace &memory_;
  stream_order &streams_;
  std::deque<copy> copies_;
  std::map<char *, copy *> slots_;
  std::multimap<const buffer *, copy *> spares_;
  /// Those whose near copies nobody has asked for, the oldest first.
  std::list<copy *> leaving_;
  std::map<int, side_stream> sides_;
  std::size_t pinned_ = 0, most_pinned_ = 0, near_bytes_ = 0;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_SPILL_CUH
