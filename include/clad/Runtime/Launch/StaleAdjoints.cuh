//===- StaleAdjoints.cuh - Adjoints that stand for zeros --------*- C++ -*-===//
//
// The adjoint of memory that a kernel overwrites is 0 once that has been
// reversed, and so is a new one. Such bytes are *stale*: nobody writes the
// zeros until they are read. If the next gradient adds to each of them once, it
// assigns instead, and so makes three passes over memory in place of five.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_STALEADJOINTS_CUH
#define CLAD_RUNTIME_LAUNCH_STALEADJOINTS_CUH

#include "clad/Runtime/Launch/LaunchCheck.cuh"

namespace clad::detail {

class stale_adjoints {
public:
  bool empty() const { return ranges_.empty(); }
  void add(byte_range range) { join(ranges_, range); }
  bool holds(byte_range part) const {
    return std::any_of(ranges_.begin(), ranges_.end(),
                       [part](byte_range range) { return range.holds(part); });
  }

  /// Returns the parts of \p gone that were stale.
  std::vector<byte_range> remove(byte_range gone) {
    std::vector<byte_range> removed;
    for (std::size_t i = ranges_.size(); i-- > 0;) {
      byte_range old = ranges_[i];
      if (!old.overlaps(gone))
        continue;
      removed.push_back(old.clipped(gone));
      ranges_.erase(ranges_.begin() + static_cast<std::ptrdiff_t>(i));
      for (byte_range rest :
           {byte_range{old.begin, gone.begin}, byte_range{gone.end, old.end}})
        if (!rest.empty())
          ranges_.push_back(rest);
    }
    return removed;
  }

  /// Writes the zeros of those in \p wanted, and of no smaller piece than is
  /// worth a call.
  cudaError_t settle(byte_range wanted, cudaStream_t stream) {
    constexpr long long margin = 1 << 20;
    for (byte_range range : ranges_)
      if (range.overlaps(wanted) &&
          byte_range{wanted.begin - margin, wanted.end + margin}.holds(range))
        wanted = wanted.hull(range);
    for (byte_range range : remove(wanted))
      CLAD_DETAIL_TRY(cudaMemsetAsync(reinterpret_cast<void *>(range.begin), 0,
                                      range.size(), stream));
    return cudaSuccess;
  }

private:
  std::vector<byte_range> ranges_;
};

/// What a host program tells the launcher of that.
struct shortcuts {
  stale_adjoints *stale = nullptr;
  /// The kernel's argument that has a bit for each adjoint, if it has one.
  unsigned long long *taken = nullptr;
  long long first_adjoint = 0;
  /// Those for which the primal has overwritten all the range that it touches.
  unsigned long long overwritten = 0;

  /// Comes before the launch. May find a second one \p needless.
  cudaError_t take(const launch_check &check,
                   const launch_check::variant &chosen, cudaStream_t stream,
                   bool &needless) const {
    for (const launch_check::buffer &b : check.buffers) {
      auto assigned = chosen.covered.find(b.position);
      if (taken && assigned != chosen.covered.end() &&
          std::size_t(assigned->second) == b.adjoint.touched.size() &&
          stale->holds(b.adjoint.touched)) {
        stale->remove(b.adjoint.touched);
        *taken |= bit(b.position);
      }
    }
    for (byte_range range : check.updated)
      CLAD_DETAIL_TRY(stale->settle(range, stream));
    bool is_second_wanted = false;
    for (auto [position, is_second] : chosen.keepable_seeds) {
      bool is_kept = overwritten & bit(position);
      needless |= is_second;
      is_second_wanted |= is_second && !is_kept;
      for (const launch_check::buffer &b : check.buffers)
        if (is_kept && b.position == position) {
          stale->add(b.adjoint.touched);
          *taken |= bit(position);
        }
    }
    needless &= !is_second_wanted;
    return cudaSuccess;
  }

private:
  unsigned long long bit(long long position) const {
    return 1ULL << (position - first_adjoint);
  }
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_STALEADJOINTS_CUH
