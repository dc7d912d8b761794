//===- Transfers.cuh - Copies and fills, and their adjoints -----*- C++ -*-===//
//
// primal:  to = from
// adjoint: d_from += d_to; d_to = 0
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_PROGRAM_TRANSFERS_CUH
#define CLAD_RUNTIME_PROGRAM_TRANSFERS_CUH

#include "clad/Runtime/Program/Context.cuh"
#include "clad/Runtime/Program/Steps.cuh"

namespace clad::detail {

/// Scalars that follow each other in an element.
struct cell_run {
  std::size_t offset, count;
  unsigned bytes;
  /// 'b' for bfloat16, 'f' for other reals, 'i' for integers or 'p' for
  /// pointers.
  char kind;
};

/// The type of the elements of a copy. Its size is 0 if it is unknown.
struct cell_layout {
  std::size_t bytes;
  std::vector<cell_run> runs;
};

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

/// One side of a transfer, as generated code gives it.
struct transfer_side {
  pointer_pair pointer;
  std::size_t pitch = 0;
  buffer *owner = nullptr;

  transfer_side() = default;
  transfer_side(const volatile void *primal, const volatile void *shadow,
                std::size_t pitch)
      : pointer(primal, shadow), pitch(pitch) {}
};

/// A stream, or none for a call that is not asynchronous.
struct queue {
  bool is_async = false;
  cudaStream_t stream = nullptr;

  queue() = default;
  queue(void *stream)
      : is_async(true), stream(static_cast<cudaStream_t>(stream)) {}
};

inline cudaError_t copy_rows(rows to, rows from, std::size_t width,
                             std::size_t height, queue q,
                             cudaMemcpyKind kind = cudaMemcpyDefault) {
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
class transfer : public step {
public:
  transfer(program_context &context, transfer_side to, transfer_side from,
           int byte, std::size_t width, std::size_t height, cudaStream_t stream,
           cell_layout layout)
      : step(stream), context_(context), to_(to), from_(from), byte_(byte),
        width_(width), height_(height), layout_(std::move(layout)) {}

  /// Finds out what it touches, before it runs.
  void survey(bool may_be_repeated, bool is_undone) {
    if (width_ == 0 || height_ == 0)
      return;
    for (transfer_side *side : {&to_, &from_})
      if ((side->owner = context_.buffers.find(side->pointer.primal)))
        side->owner->bind(side->pointer);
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
      return;
    }
    access &a = touch(*target);
    a.writes = true;
    a.writes_all = target != source && width_ * height_ == target->bytes;
    target->is_varied |= is_varied;
    if (is_varied && !to_.pointer.is_listed())
      target->outputs.insert(to_.pointer.primal);
    context_.buffers.expect_adjoint(*target, to_.pointer);
    bind_pointers();
    // To keep a few of the host's bytes is cheaper than to keep all the result.
    if (from_.pointer.primal && !source) {
      is_repeatable = may_be_repeated && 4 * width_ * height_ <= target->bytes;
      if (is_repeatable)
        keep(from_);
    }
  }

  void move_adjoints_to(void *d_to, void *d_from) {
    if (d_to && to_.pointer.is_listed())
      to_.pointer.shadow = static_cast<char *>(d_to);
    if (d_from && from_.pointer.is_listed())
      from_.pointer.shadow = static_cast<char *>(d_from);
  }

  cudaError_t repeat() override {
    rows to = {moved(to_.owner, to_.pointer.primal), to_.pitch};
    if (!from_.pointer.primal)
      return fill_rows(to, byte_, width_, height_, stream);
    rows from = from_.owner ? rows{moved(from_.owner, from_.pointer.primal),
                                   from_.pitch}
                            : rows{kept_.data(), width_};
    return copy_rows(to, from, width_, height_, stream);
  }

  bool has_seed() const override {
    return is_undone() || (width_ && height_ &&
                           buffer_table::has_adjoint(to_.owner, to_.pointer));
  }

  cudaError_t reverse() override {
    if (is_undone())
      for (std::size_t row = 0; row < height_; ++row)
        std::memcpy(to_.pointer.primal + row * to_.pitch, &kept_[row * width_],
                    width_);
    if (!buffer_table::has_adjoint(to_.owner, to_.pointer))
      return cudaSuccess;
    rows d_to = {nullptr, to_.pitch}, d_from = {nullptr, from_.pitch};
    CLAD_DETAIL_TRY(
        context_.buffers.adjoint_of(to_.owner, to_.pointer, d_to.start));
    if (is_supplied(from_) && !from_.owner->adjoint && !is_of_cuda(d_to) &&
        is_all_of(*from_.owner))
      return start_adjoint(d_to);
    if (from_.pointer.shadow)
      CLAD_DETAIL_TRY(context_.buffers.adjoint_of(from_.owner, from_.pointer,
                                                  d_from.start));
    CLAD_DETAIL_TRY(context_.streams.before_own(stream));
    CLAD_DETAIL_TRY(pass_back(d_from, d_to));
    // Host code waits only before it touches a buffer of CUDA's.
    if ((!to_.owner && to_.pointer.is_listed() && is_of_cuda(d_to)) ||
        (!from_.owner && from_.pointer.is_listed() && is_of_cuda(d_from)))
      return context_.streams.synchronize();
    return cudaSuccess;
  }

private:
  static bool is_of_cuda(rows r) { return allocation_if_any(r.start).bytes; }
  bool is_undone() const { return !to_.owner && !kept_.empty(); }

  /// Whether its adjoint is device memory of ours.
  static bool is_supplied(const transfer_side &side) {
    return side.owner && side.owner->kind == cudaMemoryTypeDevice &&
           side.pointer.shadow == side.pointer.primal;
  }

  /// Whether it moves all of \p b, and nothing but numbers.
  bool is_all_of(const buffer &b) const {
    return height_ == 1 && width_ == b.bytes && layout_.runs.size() == 1 &&
           layout_.runs[0].kind != 'p' &&
           layout_.runs[0].count * layout_.runs[0].bytes == layout_.bytes;
  }

  /// The host's seeds are all that the source's adjoint has got so far.
  cudaError_t start_adjoint(rows d_to) {
    char *&adjoint = from_.owner->adjoint;
    CLAD_DETAIL_TRY(context_.memory.allocate(adjoint, width_));
    CLAD_DETAIL_TRY(context_.streams.before_own(stream));
    CLAD_DETAIL_TRY(copy_rows({adjoint, 0}, d_to, width_, 1, stream));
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
          (from_.owner && from_.owner->kind != cudaMemoryTypeHost))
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
        if (buffer *b = context_.buffers.find(held.primal))
          b->bind(held);
      }
    }
  }

  cudaError_t pass_back(rows d_from, rows d_to) {
    bool to_is_cuda = is_of_cuda(d_to), from_is_cuda = is_of_cuda(d_from);
    if (!layout_.bytes && d_from.start)
      return context_.refuse("the type of the elements of a copy is unknown");
    if (!layout_.bytes && to_is_cuda)
      return fill_rows(d_to, 0, width_, height_, stream);
    if (!layout_.bytes) {
      for (std::size_t row = 0; row < height_; ++row)
        std::memset(d_to.start + row * d_to.pitch, 0, width_);
      return cudaSuccess;
    }
    if (!d_from.start || to_is_cuda == from_is_cuda)
      return move(d_from, d_to, to_is_cuda);

    // The seeds cross over, and are added on the other side.
    std::vector<char> on_host(to_is_cuda ? width_ * height_ : 0);
    rows seeds = {on_host.data(), width_};
    if (from_is_cuda)
      CLAD_DETAIL_TRY(context_.memory.allocate(seeds.start, width_ * height_));
    CLAD_DETAIL_TRY(copy_rows(seeds, d_to, width_, height_, stream));
    if (to_is_cuda) {
      CLAD_DETAIL_TRY(context_.streams.synchronize());
      CLAD_DETAIL_TRY(context_.streams.before_own(stream));
    }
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
            "a copy moves long doubles, or misaligned reals");
      cell_grid cells = {run, layout_.bytes, width_, height_};
      if (on_device) {
        void *arguments[] = {&d_from, &d_to, &cells};
        dim3 grid((cells.row_cells() + threads - 1) / threads,
                  std::min(height_, most_rows));
        CLAD_DETAIL_TRY(cudaLaunchKernel(context_.mover(run.bytes, run.kind),
                                         grid, threads, arguments, 0, stream));
        continue;
      }
      with_type(run.bytes, run.kind, [&](auto zero) {
        for (std::size_t row = 0; row < height_; ++row)
          for (std::size_t i = 0, count = cells.row_cells(); i < count; ++i)
            cells.move<decltype(zero)>(d_from, d_to, row, i);
      });
    }
    return cudaSuccess;
  }

  program_context &context_;
  transfer_side to_, from_;
  int byte_;
  std::size_t width_, height_;
  cell_layout layout_;
  /// The pageable side: a source to repeat from, or a target to put back.
  std::vector<char> kept_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_PROGRAM_TRANSFERS_CUH
