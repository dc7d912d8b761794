//===- Transfers.cuh - Copies, fills and their derivatives ------*- C++ -*-===//
//
// primal:  to = from
// adjoint: d_from += d_to; d_to = 0
// tangent: d_to = d_from
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_TRANSFERS_CUH
#define CLAD_RUNTIME_HOST_TRANSFERS_CUH

#include "clad/Runtime/Host/Context.cuh"

namespace clad::detail {

struct rows {
  char *start;
  std::size_t pitch;
};

/// The cells of one run, in all the elements of a copy.
struct cell_grid {
  cell_run run;
  std::size_t element_bytes, width, height;

  __host__ __device__ std::size_t row_cells() const {
    return (width + element_bytes - 1) / element_bytes * run.count;
  }

  /// Where cell \p i of a row is. The last element may be cut short.
  __host__ __device__ bool find(std::size_t i, std::size_t &offset) const {
    offset = run.count * run.bytes == element_bytes
                 ? i * run.bytes
                 : i / run.count * element_bytes + run.offset +
                       i % run.count * run.bytes;
    return offset + run.bytes <= width;
  }

  template <class T>
  __host__ __device__ void move(rows d_from, rows d_to, std::size_t row,
                                std::size_t i) const {
    std::size_t offset = 0;
    if (!find(i, offset))
      return;
    T &seed = *reinterpret_cast<T *>(d_to.start + row * d_to.pitch + offset);
    if (T value = seed; value != 0) {
      seed = 0;
      if (!d_from.start)
        return;
      T &sum =
          *reinterpret_cast<T *>(d_from.start + row * d_from.pitch + offset);
      sum = sum + value;
    }
  }
};

template <class T>
__global__ void move_adjoints(rows d_from, rows d_to, cell_grid cells) {
  std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < cells.row_cells())
    for (std::size_t row = blockIdx.y; row < cells.height; row += gridDim.y)
      cells.move<T>(d_from, d_to, row, i);
}

/// Calls \p visit with a zero of the type of such cells.
template <class Visit> auto with_type(unsigned bytes, char kind, Visit visit) {
  if (kind == 'i')
    return bytes == 4 ? visit(0) : visit(0LL);
  if (bytes == 2)
    return kind == 'b' ? visit(bfloat16()) : visit(half());
  return bytes == 4 ? visit(0.f) : visit(0.0);
}

template <class = void> const void *find_mover(unsigned bytes, char kind) {
  return with_type(bytes, kind, [](auto zero) {
    return reinterpret_cast<const void *>(move_adjoints<decltype(zero)>);
  });
}

/// The memory of a pool can only leave its device in this way.
inline cudaError_t copy_to_peer(rows to, rows from, std::size_t width,
                                std::size_t height, queue q) {
  int target = device_of(to.start), source = device_of(from.start);
  for (; height > 0; --height, to.start += to.pitch, from.start += from.pitch)
    CLAD_DETAIL_TRY(
        q.is_async
            ? cudaMemcpyPeerAsync(to.start, target, from.start, source, width,
                                  q.stream)
            : cudaMemcpyPeer(to.start, target, from.start, source, width));
  return cudaSuccess;
}

inline cudaError_t copy_rows(rows to, rows from, std::size_t width,
                             std::size_t height, queue q,
                             cudaMemcpyKind kind = cudaMemcpyDefault) {
  if (are_apart(device_of(to.start), device_of(from.start)))
    return copy_to_peer(to, from, width, height, q);
  if (height == 1)
    return q.is_async
               ? cudaMemcpyAsync(to.start, from.start, width, kind, q.stream)
               : cudaMemcpy(to.start, from.start, width, kind);
  return q.is_async
             ? cudaMemcpy2DAsync(to.start, to.pitch, from.start, from.pitch,
                                 width, height, kind, q.stream)
             : cudaMemcpy2D(to.start, to.pitch, from.start, from.pitch, width,
                            height, kind);
}

inline cudaError_t fill_rows(rows to, int byte, std::size_t width,
                             std::size_t height, queue q) {
  if (height == 1)
    return q.is_async ? cudaMemsetAsync(to.start, byte, width, q.stream)
                      : cudaMemset(to.start, byte, width);
  return q.is_async ? cudaMemset2DAsync(to.start, to.pitch, byte, width, height,
                                        q.stream)
                    : cudaMemset2D(to.start, to.pitch, byte, width, height);
}

/// A copy, or a fill if it has no source.
class transfer : public stream_step {
public:
  transfer(program_context &context, transfer_side to, transfer_side from,
           int byte, std::size_t width, std::size_t height, lane stream,
           cell_layout layout)
      : stream_step(context, stream), to_(to), from_(from), byte_(byte),
        width_(width), height_(height), layout_(std::move(layout)) {}

  /// Who moves the data.
  enum class carrier : char {
    program,
    /// The program, to or from a message that waits on the host.
    staging,
    /// A library, to or from another rank. That side has no memory, and its
    /// derivatives are on the host, or else on the device.
    lent,
    library
  };
  carrier moved_by = carrier::program;

  /// Finds out what it touches, before it runs.
  cudaError_t survey(bool may_be_repeated, bool is_undone) {
    if (width_ == 0 || height_ == 0)
      return cudaSuccess;
    for (transfer_side *side : {&to_, &from_}) {
      known_allocation *a = context_.buffers.find(side->pointer.primal);
      footprint rows = rows_at(side->pointer.primal, side->pitch, width_,
                               height_, side == &to_);
      context_.names.add(rows, context_.buffers.plain(a, side->pointer),
                         side->flows);
      if (!a)
        continue;
      context_.buffers.bind(*a, side->pointer, rows);
      side->owner = &context_.buffers.cover(*a, rows.touched());
      side->owner->is_varied |= side->pointer.is_listed();
    }
    if (!context_.names.end_step())
      return context_.refuse(std::string("a copy ") + name_check::problem);
    if (to_.owner)
      to_.owner = &to_.owner->outermost();
    buffer *target = to_.owner, *source = from_.owner;
    bool is_varied = from_.pointer.shadow && (!source || source->is_varied);
    if (!is_varied)
      from_.pointer.shadow = nullptr;
    if (!is_varied && target && !target->is_varied)
      to_.pointer.shadow = nullptr;
    if (source) {
      touch(*source).reads = target != nullptr;
      context_.buffers.expect_adjoint(*source, from_.pointer);
    }
    if (!target) {
      if (is_undone && to_.pointer.primal)
        keep(to_);
      return cudaSuccess;
    }
    access &a = touch(*target);
    a.writes = true;
    a.writes_all =
        !is_silent && target != source && width_ * height_ == target->bytes;
    target->is_varied |= is_varied;
    context_.buffers.expect_adjoint(*target, to_.pointer);
    bind_pointers();
    // To keep a few of the host's bytes is cheaper than to keep all the result.
    // A message is always kept, since its sender will not run again with us.
    if (from_.pointer.primal && !source) {
      is_repeatable =
          may_be_repeated && (moved_by != carrier::program ||
                              4 * width_ * height_ <= target->bytes);
      if (is_repeatable && moved_by <= carrier::staging)
        keep(from_);
    }
    return cudaSuccess;
  }

  /// Keeps what the library has been told to deliver, to repeat that alone.
  cudaError_t keep_delivery() {
    if (!is_repeatable || !to_.owner)
      return cudaSuccess;
    kept_.resize(width_ * height_);
    CLAD_DETAIL_TRY(
        copy({kept_.data(), width_}, {to_.pointer.primal, to_.pitch}));
    return context_.streams.synchronize();
  }

  void move_adjoints_to(void *d_to, void *d_from) {
    for (auto [side, place] :
         {std::pair(&to_, d_to), std::pair(&from_, d_from)}) {
      if (!place || !side->pointer.is_listed())
        continue;
      side->pointer.shadow = static_cast<char *>(place);
      // The primal's memory is gone, and the adjoint may have been given its
      // address. It must not seem to be its own shadow.
      if (side->pointer.primal == place)
        ++side->pointer.primal;
    }
  }

  /// Comes after the primal, which was given \p q.
  cudaError_t push_tangents(queue q) {
    if (!width_ || !height_ || !to_.pointer.shadow)
      return cudaSuccess;
    bool has_source = buffer_table::has_adjoint(from_.owner, from_.pointer);
    if (!has_source && !buffer_table::has_adjoint(to_.owner, to_.pointer))
      return cudaSuccess;
    rows d_to = {nullptr, to_.pitch}, d_from = {nullptr, from_.pitch};
    CLAD_DETAIL_TRY(
        context_.buffers.adjoint_of(to_.owner, to_.pointer, d_to.start));
    if (has_source)
      CLAD_DETAIL_TRY(context_.buffers.adjoint_of(from_.owner, from_.pointer,
                                                  d_from.start));
    CLAD_DETAIL_TRY(context_.streams.before_primal(stream));
    if (has_source)
      return copy_rows(d_to, d_from, width_, height_, q);
    if (!is_of_cuda(d_to)) {
      clear_on_host(d_to);
      return cudaSuccess;
    }
    CLAD_DETAIL_TRY(fill_rows(d_to, 0, width_, height_, q));
    // A copy to the host is over when it returns, and a fill need not be.
    bool is_for_host =
        !to_.owner || to_.owner->parent->kind != memory_kind::device;
    return (!q.is_async && is_for_host) || kernels_claim_managed_memory()
               ? cudaStreamSynchronize(stream)
               : cudaSuccess;
  }

  log_status repeat() override {
    if (is_silent)
      return cudaSuccess;
    rows to = {moved(to_.owner, to_.pointer.primal), to_.pitch};
    if (!from_.pointer.primal)
      return fill(to, byte_);
    rows from = from_.owner ? rows{moved(from_.owner, from_.pointer.primal),
                                   from_.pitch}
                            : rows{kept_.data(), width_};
    return copy(to, from);
  }

  bool has_seed() const override {
    return is_undone() || (width_ && height_ &&
                           buffer_table::has_adjoint(to_.owner, to_.pointer));
  }

  log_status reverse() override {
    if (is_undone())
      for (std::size_t row = 0; row < height_; ++row)
        std::memcpy(to_.pointer.primal + row * to_.pitch, &kept_[row * width_],
                    width_);
    if (!buffer_table::has_adjoint(to_.owner, to_.pointer))
      return cudaSuccess;
    rows d_to = {nullptr, to_.pitch}, d_from = {nullptr, from_.pitch};
    CLAD_DETAIL_TRY(
        context_.buffers.adjoint_of(to_.owner, to_.pointer, d_to.start));
    context_.memory.narrow_sums.doubt(
        rows_at(d_to.start, d_to.pitch, width_, height_, true).written);
    if (is_supplied(from_) && !from_.owner->adjoint && !is_of_cuda(d_to) &&
        is_all_of(*from_.owner))
      return start_adjoint(d_to);
    if (from_.pointer.shadow)
      CLAD_DETAIL_TRY(context_.buffers.adjoint_of(from_.owner, from_.pointer,
                                                  d_from.start));
    CLAD_DETAIL_TRY(context_.streams.before_own(stream));
    CLAD_DETAIL_TRY(pass_back(d_from, d_to));
    // Host code waits only before it touches a buffer of CUDA's.
    if (moved_by == carrier::library)
      return cudaSuccess;
    if ((!to_.owner && to_.pointer.is_listed() && is_of_cuda(d_to)) ||
        (!from_.owner && from_.pointer.is_listed() && is_of_cuda(d_from)))
      return context_.streams.synchronize();
    return cudaSuccess;
  }

  std::vector<byte_range> listed_adjoints() const override {
    std::vector<byte_range> ranges;
    for (const transfer_side *side : {&to_, &from_})
      if (pointer_pair p = side->pointer; p.is_listed())
        ranges.push_back(
            rows_at(p.shadow, side->pitch, width_, height_, true).written);
    return ranges;
  }

private:
  static bool is_of_cuda(rows r) { return allocation_if_any(r.start).bytes; }
  cudaError_t copy(rows to, rows from) {
    return context_.streams.on(
        std::max(device_of(to.start), device_of(from.start)),
        [&](cudaStream_t own) {
          return copy_rows(to, from, width_, height_, own);
        });
  }
  cudaError_t fill(rows to, int byte) {
    return context_.streams.on(device_of(to.start), [&](cudaStream_t own) {
      return fill_rows(to, byte, width_, height_, own);
    });
  }
  void clear_on_host(rows to) const {
    for (std::size_t row = 0; row < height_; ++row)
      std::memset(to.start + row * to.pitch, 0, width_);
  }
  bool is_undone() const { return !to_.owner && !kept_.empty(); }

  /// Whether its adjoint is device memory of ours.
  static bool is_supplied(const transfer_side &side) {
    return side.owner && side.owner->parent->kind == memory_kind::device &&
           side.pointer.shadow == side.pointer.primal;
  }

  /// Whether it moves all of \p b, and nothing but numbers.
  bool is_all_of(const buffer &b) const {
    return height_ == 1 && width_ == b.bytes && !b.merged_into &&
           layout_.is_uniform();
  }

  /// The host's seeds are all that the source's adjoint has got so far.
  cudaError_t start_adjoint(rows d_to) {
    char *&adjoint = from_.owner->adjoint;
    CLAD_DETAIL_TRY(context_.memory.allocate(
        adjoint, width_, from_.owner->parent->device, from_.owner->base));
    CLAD_DETAIL_TRY(copy({adjoint, 0}, d_to));
    std::memset(d_to.start, 0, width_);
    return cudaSuccess;
  }

  void keep(const transfer_side &side) {
    kept_.resize(width_ * height_);
    for (std::size_t row = 0; row < height_; ++row)
      std::memcpy(&kept_[row * width_], side.pointer.primal + row * side.pitch,
                  width_);
  }

  /// Where the host holds pointers for the device, their shadows are beside
  /// them.
  void bind_pointers() {
    for (const cell_run &run : layout_.runs) {
      if (run.kind != 'p')
        continue;
      to_.owner->has_copied_pointers = true;
      if (!from_.pointer.shadow ||
          (from_.owner && from_.owner->parent->kind != memory_kind::pinned))
        continue;
      char *shadows = nullptr;
      context_.buffers.adjoint_of(from_.owner, from_.pointer, shadows);
      cell_grid cells = {run, layout_.bytes, width_, height_};
      for (std::size_t i = 0, offset = 0; i < cells.row_cells() * height_;
           ++i) {
        if (!cells.find(i % cells.row_cells(), offset))
          continue;
        offset += i / cells.row_cells() * from_.pitch;
        pointer_pair held;
        std::memcpy(&held.primal, from_.pointer.primal + offset,
                    sizeof held.primal);
        std::memcpy(&held.shadow, shadows + offset, sizeof held.shadow);
        if (known_allocation *a = context_.buffers.find(held.primal))
          context_.buffers.bind(*a, held);
      }
    }
  }

  cudaError_t pass_back(rows d_from, rows d_to) {
    bool to_is_cuda = is_of_cuda(d_to), from_is_cuda = is_of_cuda(d_from);
    if (!layout_.bytes && d_from.start)
      return context_.refuse("the type of the elements of a copy is unknown");
    if (!layout_.bytes && to_is_cuda)
      return fill(d_to, 0);
    if (!layout_.bytes) {
      clear_on_host(d_to);
      return cudaSuccess;
    }
    int device = device_of(d_from.start);
    if (!d_from.start || (to_is_cuda == from_is_cuda &&
                          !are_apart(device, device_of(d_to.start))))
      return move(d_from, d_to, to_is_cuda);

    // The seeds cross over, and are added on the other side.
    std::vector<char> on_host(from_is_cuda ? 0 : width_ * height_);
    rows seeds = {on_host.data(), width_};
    if (from_is_cuda)
      CLAD_DETAIL_TRY(
          context_.memory.allocate(seeds.start, width_ * height_, device));
    CLAD_DETAIL_TRY(copy(seeds, d_to));
    if (!from_is_cuda)
      CLAD_DETAIL_TRY(context_.streams.synchronize());
    CLAD_DETAIL_TRY(move({}, d_to, to_is_cuda));
    CLAD_DETAIL_TRY(move(d_from, seeds, from_is_cuda));
    if (from_is_cuda)
      context_.memory.release(seeds.start);
    return cudaSuccess;
  }

  cudaError_t move(rows d_from, rows d_to, bool on_device) {
    constexpr std::size_t threads = 256, most_rows = 65535;
    for (const cell_run &run : layout_.runs) {
      if (run.kind == 'p')
        continue;
      auto addresses = reinterpret_cast<std::size_t>(d_from.start) |
                       reinterpret_cast<std::size_t>(d_to.start);
      if (run.bytes > 8 || (addresses | run.offset) % run.bytes)
        return context_.refuse(
            "a copy moves long doubles, or misaligned floating-point values");
      cell_grid cells = {run, layout_.bytes, width_, height_};
      if (on_device) {
        void *arguments[] = {&d_from, &d_to, &cells};
        dim3 grid((cells.row_cells() + threads - 1) / threads,
                  std::min(height_, most_rows));
        int device = std::max(device_of(d_from.start), device_of(d_to.start));
        CLAD_DETAIL_TRY(context_.streams.on(device, [&](cudaStream_t own) {
          return launch_order::get().run(
              context_.streams.current().device, own, false, listed_adjoints(),
              [&] {
                return cudaLaunchKernel(context_.mover(run.bytes, run.kind),
                                        grid, threads, arguments, 0, own);
              });
        }));
        continue;
      }
      // Other threads may share these adjoints.
      static std::mutex mutex;
      std::unique_lock<std::mutex> lock(mutex, std::defer_lock);
      if (from_.pointer.is_listed() && d_from.start)
        lock.lock();
      with_type(run.bytes, run.kind, [&](auto zero) {
        for (std::size_t row = 0; row < height_; ++row)
          for (std::size_t i = 0, count = cells.row_cells(); i < count; ++i)
            cells.move<decltype(zero)>(d_from, d_to, row, i);
      });
    }
    return cudaSuccess;
  }

  transfer_side to_, from_;
  int byte_;
  std::size_t width_, height_;
  cell_layout layout_;
  /// The pageable side: a source to repeat from, or a target to put back.
  std::vector<char> kept_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_TRANSFERS_CUH
