//===- WideSums.cuh - Sums in float for 16-bit adjoints ---------*- C++ -*-===//
//
// A sum of 16 bits stops growing after some hundreds of terms. So a kernel adds
// to a *twin* of floats, one for each element of the adjoint, and a second
// kernel moves the sums into the adjoint. What that rounds off stays in the
// twin, which a host program keeps for its next launch.
//
// See lib/Legalize/NarrowReals.h.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_WIDESUMS_CUH
#define CLAD_RUNTIME_LAUNCH_WIDESUMS_CUH

#include "clad/Runtime/AliasWatch.h"
#include "clad/Runtime/Device/PendingSums.cuh"
#include "clad/Runtime/Launch/LaunchCheck.cuh"
#include "clad/Runtime/Launch/Pools.cuh"

#include <list>

namespace clad::detail {

enum class twin_task : char {
  fold,
  /// Drops the remainders of elements that other code has changed.
  verify
};

/// Touches only the elements that have a sum, as other data may lie between.
template <class T>
__global__ void update_twin(T *adjoint, float *sums, std::size_t count,
                            twin_task task) {
  std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count || sums[i] == 0)
    return;
  float held = adjoint[i], total = held + sums[i], rounded = T(total);
  if (task == twin_task::fold) {
    adjoint[i] = rounded;
    sums[i] = isfinite(rounded) ? total - rounded : 0;
  } else if (held == 0 || rounded != held) {
    sums[i] = 0;
  }
}

class wide_sums {
public:
  wide_sums() = default;
  wide_sums(const wide_sums &) = delete;
  wide_sums &operator=(const wide_sums &) = delete;
  ~wide_sums() { forget({0, byte_range::unbounded}, stream_); }

  /// Gives a launch its twins. The scratch adjoints must be in \p context.
  template <class T = void>
  cudaError_t
  supply(const launch_check &check, const launch_check::variant &chosen,
         void *const *arguments, cudaStream_t stream, launch_context &context) {
    stream_ = stream;
    struct slot {
      plan::wide_sum wanted;
      const char *start;
      byte_range range;
    };
    std::vector<slot> slots;
    for (const plan::wide_sum &wanted : chosen.wide_sums) {
      auto *start = static_cast<char *>(
          wanted.source < 0 ? context.scratch[-1 - wanted.source]
                            : *static_cast<void **>(arguments[wanted.source]));
      if (wanted.offset >= 0) {
        CLAD_DETAIL_TRY(cudaMemcpyAsync(&start, start + wanted.offset,
                                        sizeof start, cudaMemcpyDefault,
                                        stream));
        CLAD_DETAIL_TRY(cudaStreamSynchronize(stream));
      }
      byte_range range = start ? reach_of(check, start) : byte_range();
      if (!range.is_bounded())
        return cudaErrorInvalidDevicePointer;
      CLAD_DETAIL_TRY(cover(range, wanted.is_bfloat16));
      slots.push_back({wanted, start, range});
    }
    for (twin &t : twins_) {
      bool is_scratch = false;
      t.used = {};
      for (const slot &s : slots) {
        if (!t.meets(s.range, s.wanted.is_bfloat16))
          continue;
        context.scratch[s.wanted.slot] = t.sums_at(number_of(s.start));
        t.used = t.used.hull(s.range);
        is_scratch |= s.wanted.source < 0;
      }
      if (!t.used.empty() && std::exchange(t.is_doubtful, is_scratch))
        CLAD_DETAIL_TRY(run<T>(t, t.range, twin_task::verify));
      for (byte_range range : check.updated)
        t.is_doubtful |= t.used.empty() ? t.range.overlaps(range) : is_scratch;
    }
    return cudaSuccess;
  }

  /// Follows that launch.
  template <class T = void> cudaError_t fold() {
    for (const twin &t : twins_)
      if (!t.used.empty())
        CLAD_DETAIL_TRY(run<T>(t, t.used, twin_task::fold));
    return cudaSuccess;
  }

  /// Code that knows nothing of twins may change these adjoints.
  void doubt(byte_range adjoints = {0, byte_range::unbounded}) {
    for (twin &t : twins_)
      t.is_doubtful |= t.range.overlaps(adjoints);
  }

  /// These adjoints are about to be freed, after the work on \p stream.
  void forget(byte_range adjoints, cudaStream_t stream) {
    stream_ = stream;
    remove_if([&](const twin &t) { return t.range.overlaps(adjoints); });
  }

  bool empty() const { return twins_.empty(); }

private:
  struct twin {
    byte_range range;
    bool is_bfloat16;
    int device;
    char *sums = nullptr;
    /// By the launch at hand.
    byte_range used = {};
    bool is_doubtful = false;

    bool meets(byte_range other, bool is_other_bfloat16) const {
      return is_bfloat16 == is_other_bfloat16 && range.overlaps(other);
    }

    /// The twin keeps the alignment that the adjoint has.
    long long lead() const { return range.begin % 16; }
    char *sums_at(long long address) const {
      return sums + 2 * (address - range.begin + lead());
    }
  };

  template <class Test> void remove_if(Test test) {
    twins_.remove_if([&](const twin &t) {
      if (test(t))
        cudaFreeAsync(t.sums, stream_);
      return test(t);
    });
  }

  /// The elements that the launch may touch through the adjoint \p start.
  static byte_range reach_of(const launch_check &check, const char *start) {
    byte_range range;
    bool is_argument = false;
    for (const launch_check::buffer &b : check.buffers) {
      if (b.adjoint.start != start)
        continue;
      is_argument = true;
      range = range.hull(b.adjoint.within_reach(b.adjoint.touched));
    }
    if (allocation extent = is_argument ? allocation() : allocation_of(start);
        extent.bytes)
      return byte_range::at(extent.base, extent.bytes & ~1ULL);
    return is_argument ? byte_range{range.begin & ~1LL, range.end & ~1LL}
                       : byte_range{0, byte_range::unbounded};
  }

  /// Makes one twin of \p range and of all that overlap it.
  cudaError_t cover(byte_range range, bool is_bfloat16) {
    twin made = {range, is_bfloat16, 0};
    CLAD_DETAIL_TRY(cudaGetDevice(&made.device));
    auto meets = [&](const twin &t) { return t.meets(range, is_bfloat16); };
    for (const twin &t : twins_) {
      if (meets(t) && t.device == made.device && t.range.holds(range))
        return cudaSuccess;
      if (meets(t))
        made.range = made.range.hull(t.range);
    }
    if (range.empty())
      return cudaSuccess;
    std::size_t bytes = 2 * (made.lead() + made.range.size());
    CLAD_DETAIL_TRY(allocate_pooled(made.sums, bytes, stream_));
    cudaError_t status = cudaMemsetAsync(made.sums, 0, bytes, stream_);
    for (const twin &t : twins_) {
      if (status != cudaSuccess || !meets(t) || t.device != made.device)
        continue;
      made.is_doubtful |= t.is_doubtful;
      status =
          cudaMemcpyAsync(made.sums_at(t.range.begin), t.sums_at(t.range.begin),
                          2 * t.range.size(), cudaMemcpyDefault, stream_);
    }
    remove_if(meets);
    twins_.push_back(made);
    return status;
  }

  template <class T>
  cudaError_t run(const twin &t, byte_range range, twin_task task) const {
    constexpr unsigned threads = 256;
    using B = std::conditional_t<std::is_void_v<T>, bfloat16, T>;
    using H = std::conditional_t<std::is_void_v<T>, half, T>;
    std::size_t count = range.size() / 2;
    char *sums = t.sums_at(range.begin);
    void *arguments[] = {&range.begin, &sums, &count, &task};
    return cudaLaunchKernel(
        t.is_bfloat16 ? reinterpret_cast<const void *>(update_twin<B>)
                      : reinterpret_cast<const void *>(update_twin<H>),
        count / threads + 1, threads, arguments, 0, stream_);
  }

  cudaStream_t stream_ = nullptr;
  /// Those of one type do not overlap.
  std::list<twin> twins_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_WIDESUMS_CUH
