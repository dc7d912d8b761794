//===- TableChoice.cuh - The host's side of the tables ----------*- C++ -*-===//

#ifndef CLAD_RUNTIME_LAUNCH_TABLECHOICE_CUH
#define CLAD_RUNTIME_LAUNCH_TABLECHOICE_CUH

#include "clad/Runtime/Device/Tables.cuh"
#include "clad/Runtime/Launch/Replicas.cuh"

#include <algorithm>

namespace clad::detail {

constexpr double least_threads_for_tables = 1 << 17;

/// How many blocks become one, so that they share their tables.
inline unsigned stack_for_tables(const kernel_needs &needs,
                                 const cudaFuncAttributes &attributes,
                                 dim3 block) {
  // With more registers only one block of the largest size would be resident.
  unsigned most = std::min(attributes.maxThreadsPerBlock,
                           attributes.numRegs <= 32 ? 1024 : 512);
  unsigned threads = block.x * block.y;
  return needs.can_stack && block.z == 1 && threads % 32 == 0
             ? std::max(most / threads, 1u)
             : 1;
}

/// Puts a copy of \p adjoint after the \p dynamic bytes of shared memory, if a
/// launch of so many \p threads is likely to gain.
inline void consider_table(char *adjoint, double threads, double block_threads,
                           int processors, std::size_t &dynamic,
                           shared_table &table) {
  constexpr double resident_threads = 2048;
  constexpr double most_bytes = 40 * 1024, most_bytes_a_thread = 160;
  if (threads < least_threads_for_tables)
    return;
  allocation extent = allocation_of(adjoint);
  bool is_cache = extent.bytes > replicas::largest_adjoint;
  std::size_t bytes =
      is_cache ? cache_bytes + cached_pages * sizeof(unsigned) : extent.bytes;
  std::size_t offset = (dynamic + 15) / 16 * 16;
  double end = double(offset + bytes);
  // Adding up the copies must take far fewer updates than the threads make.
  double copies = processors * resident_threads / block_threads;
  if (!bytes || end > most_bytes || end > most_bytes_a_thread * block_threads ||
      copies * double(bytes) > 2 * threads)
    return;
  table = {const_cast<char *>(extent.base), unsigned(offset), unsigned(bytes),
           is_cache};
  dynamic = offset + bytes;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_TABLECHOICE_CUH
