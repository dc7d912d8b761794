//===- Mirrors.cuh - Temporary twins of the caller's memory -----*- C++ -*-===//

#ifndef CLAD_RUNTIME_LAUNCH_MIRRORS_CUH
#define CLAD_RUNTIME_LAUNCH_MIRRORS_CUH

#include "clad/Runtime/Launch/LaunchCheck.cuh"
#include "clad/Runtime/Launch/Pools.cuh"

namespace clad::detail {

/// Twins of the ranges that a launch touches, which live from now until after
/// it on a stream. Pointers that overlap have twins that overlap alike.
class mirrors {
public:
  explicit mirrors(cudaStream_t stream) : stream_(stream) {}
  mirrors(const mirrors &) = delete;
  mirrors &operator=(const mirrors &) = delete;
  ~mirrors() {
    for (const mirror &m : list_)
      cudaFreeAsync(m.twin - misalignment(m.original), stream_);
  }

  /// Makes the zeroed scratch adjoints, but for those that are \p given.
  cudaError_t supply_adjoints(const launch_check &check, void *const *given,
                              launch_context &context) {
    std::vector<byte_range> joined;
    for (std::size_t i = 0; i < check.scratch.size(); ++i) {
      context.scratch[i] = given ? given[i] : nullptr;
      if (check.scratch[i].start && !context.scratch[i])
        join(joined, covered(check, check.scratch[i]));
    }
    for (byte_range range : joined)
      CLAD_DETAIL_TRY(add_zeroed(range));
    for (std::size_t i = 0; i < check.scratch.size(); ++i) {
      const auto &[start, bytes] = check.scratch[i];
      if (bytes.empty() || context.scratch[i])
        continue;
      if (!start)
        CLAD_DETAIL_TRY(add_zeroed(bytes));
      context.scratch[i] = start ? const_cast<char *>(start) + distance(bytes)
                                 : list_.back().twin;
    }
    return cudaSuccess;
  }

  /// Makes room for what the threads leave for the owners.
  cudaError_t supply_relay(long long bytes, launch_context &context) {
    CLAD_DETAIL_TRY(add({0, bytes}));
    context.scratch[relay_scratch] = list_.back().twin;
    return cudaSuccess;
  }

  /// Copies what each buffer that has \p flag touches, and points all the
  /// primal's arguments that overlap it at the copy.
  cudaError_t replace_arguments(const launch_check &check,
                                plan::pointer_flag flag) {
    auto is_flagged = [flag](const launch_check::buffer &b) {
      return (b.flags & flag) && b.primal.anchor();
    };
    if (std::none_of(check.buffers.begin(), check.buffers.end(), is_flagged))
      return cudaSuccess;
    std::vector<byte_range> joined;
    for (const launch_check::buffer &b : check.buffers)
      join(joined, touched(b));
    for (const launch_check::buffer &b : check.buffers) {
      if (!is_flagged(b) || distance(touched(b)))
        continue;
      if (b.primal.extent().empty())
        return cudaErrorInvalidDevicePointer;
      for (byte_range range : joined)
        if (range.overlaps(touched(b)))
          CLAD_DETAIL_TRY(add_copy(range, b.primal.start));
    }
    for (const launch_check::buffer &b : check.buffers) {
      const char *moved = b.primal.start + distance(touched(b));
      if (b.place)
        std::memcpy(b.place, &moved, sizeof moved);
    }
    return cudaSuccess;
  }

  /// Points the arguments of the seeds that \p chosen changes at copies.
  cudaError_t replace_seeds(launch_check &check,
                            const launch_check::variant &chosen,
                            void *const *arguments) {
    std::vector<launch_check::buffer *> seeds;
    std::vector<byte_range> joined;
    for (launch_check::buffer &b : check.buffers) {
      if (!b.adjoint.anchor() ||
          !std::count(chosen.changed_seeds.begin(), chosen.changed_seeds.end(),
                      b.position))
        continue;
      if (b.adjoint.extent().empty())
        return cudaErrorInvalidDevicePointer;
      seeds.push_back(&b);
      join(joined, b.adjoint.within_reach(b.adjoint.touched));
    }
    for (byte_range range : joined)
      CLAD_DETAIL_TRY(add_copy(range, seeds[0]->adjoint.start));
    for (launch_check::buffer *b : seeds) {
      const char *moved = b->adjoint.start +
                          distance(b->adjoint.within_reach(b->adjoint.touched));
      std::memcpy(arguments[b->position], &moved, sizeof moved);
      b->adjoint = {moved, b->primal.bytes +
                               -reinterpret_cast<long long>(b->primal.start)};
    }
    return cudaSuccess;
  }

  /// From \p range to its twin, or 0 if it has none.
  long long distance(byte_range range) const {
    for (const mirror &m : list_)
      if (m.original.overlaps(range))
        return reinterpret_cast<long long>(m.twin) - m.original.begin;
    return 0;
  }

private:
  struct mirror {
    byte_range original;
    char *twin;
  };

  static byte_range touched(const launch_check::buffer &b) {
    return b.primal.touched.clipped(b.primal.extent());
  }
  /// The floats for a 16-bit adjoint are found from the pointer itself.
  static byte_range covered(const launch_check &check,
                            const launch_check::scratch_need &need) {
    return check.variants[general_kernel].wide_sums.empty()
               ? need.bytes
               : need.bytes.hull(byte_range::at(need.start, 2));
  }

  /// A twin must be aligned as its original is.
  static std::size_t misalignment(byte_range range) {
    return range.begin % 256;
  }

  cudaError_t add(byte_range range) {
    char *memory = nullptr;
    CLAD_DETAIL_TRY(
        allocate_pooled(memory, misalignment(range) + range.size(), stream_));
    list_.push_back({range, memory + misalignment(range)});
    return cudaSuccess;
  }
  cudaError_t add_zeroed(byte_range range) {
    CLAD_DETAIL_TRY(add(range));
    return cudaMemsetAsync(list_.back().twin, 0, range.size(), stream_);
  }
  /// \p near is any pointer into the same allocation.
  cudaError_t add_copy(byte_range range, const char *near) {
    CLAD_DETAIL_TRY(add(range));
    return cudaMemcpyAsync(
        list_.back().twin,
        near + (range.begin - reinterpret_cast<long long>(near)), range.size(),
        cudaMemcpyDefault, stream_);
  }

  cudaStream_t stream_;
  std::vector<mirror> list_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_MIRRORS_CUH
