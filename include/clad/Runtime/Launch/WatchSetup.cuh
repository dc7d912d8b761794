//===- WatchSetup.cuh - The host's side of a grid_watch ---------*- C++ -*-===//

#ifndef CLAD_RUNTIME_LAUNCH_WATCHSETUP_CUH
#define CLAD_RUNTIME_LAUNCH_WATCHSETUP_CUH

#include "clad/Runtime/Device/AliasWatch.cuh"
#include "clad/Runtime/Launch/Mirrors.cuh"

namespace clad::detail {

/// A copy from the host's stack could not be captured into a graph.
template <class Table>
__global__ void add_region(Table *table, watched_memory::region added,
                           unsigned element_bits) {
  table->list[table->regions++] = added;
  table->element_bits = element_bits;
}

/// Makes the marks for the ranges in which the arguments of a launch overlap.
/// They live from now until after the launch on a stream.
class watch_setup {
public:
  explicit watch_setup(cudaStream_t stream) : stream_(stream) {}
  watch_setup(const watch_setup &) = delete;
  watch_setup &operator=(const watch_setup &) = delete;
  ~watch_setup() {
    if (memory_)
      cudaFreeAsync(memory_, stream_);
  }

  template <class Table = watched_memory>
  cudaError_t supply(const launch_check &check, const mirrors &copies,
                     launch_context &context) {
    if (check.watched.empty())
      return cudaSuccess;
    long long element = check.watched_element;
    std::vector<byte_range> joined;
    for (byte_range range : check.watched)
      join(joined, {range.begin / element * element, range.end});
    if (2 * joined.size() > Table::most_regions) {
      std::fputs("clad: too many buffers overlap; pass fewer\n", stderr);
      return cudaErrorInvalidValue;
    }
    std::size_t bytes = sizeof(Table);
    for (byte_range range : joined)
      bytes += range.size() / element + 1;
    CLAD_DETAIL_TRY(cudaMallocAsync(&memory_, bytes, stream_));
    CLAD_DETAIL_TRY(cudaMemsetAsync(memory_, 0, bytes, stream_));

    context.watched = reinterpret_cast<Table *>(memory_);
    unsigned element_bits = __builtin_ctzll(element);
    auto add = [&](watched_memory::region added) {
      void *arguments[] = {&context.watched, &added, &element_bits};
      return cudaLaunchKernel(reinterpret_cast<const void *>(add_region<Table>),
                              1, 1, arguments, 0, stream_);
    };
    unsigned char *marks = memory_ + sizeof(Table);
    for (byte_range range : joined) {
      long long moved = copies.distance(range);
      CLAD_DETAIL_TRY(add({range.begin, range.end, marks, moved != 0}));
      if (moved)
        CLAD_DETAIL_TRY(
            add({range.begin + moved, range.end + moved, marks, false}));
      marks += range.size() / element + 1;
    }
    return cudaSuccess;
  }

private:
  cudaStream_t stream_;
  unsigned char *memory_ = nullptr;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_WATCHSETUP_CUH
