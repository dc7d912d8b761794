//===- Batch.cuh - Small launches that go as one graph ----------*- C++ -*-===//
//
// To launch a small kernel takes longer than to run it. A reverse sweep knows
// its launches ahead, and makes the same ones in each call, on the same
// addresses. So they are put off, and a batch that has been seen before is
// replayed as a graph.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_LAUNCH_BATCH_CUH
#define CLAD_RUNTIME_LAUNCH_BATCH_CUH

#include "clad/Runtime/Launch/LaunchOrder.cuh"

#include <string>
#include <unordered_map>

namespace clad::detail {

class launch_batch {
public:
  /// Launches of fewer threads than this are bound by the host.
  static constexpr double most_threads = 1 << 14;

  bool empty() const { return count_ == 0; }

  /// The \p count arguments are words, and a launch_context follows them. All
  /// launches must be for one stream.
  cudaError_t add(const void *function, dim3 grid, dim3 block,
                  std::size_t dynamic, void *const *arguments, unsigned count,
                  const std::vector<byte_range> &updated, int device,
                  cudaStream_t stream) {
    device_ = device;
    stream_ = stream;
    const head own = {function, grid, block, unsigned(dynamic), count};
    append(&own, sizeof own);
    for (unsigned i = 0; i <= count; ++i)
      append(arguments[i], i < count ? word : sizeof(launch_context));
    for (byte_range range : updated)
      join(updated_, range);
    return ++count_ < most_launches ? cudaSuccess : flush();
  }

  /// Must come before any other work on the stream.
  cudaError_t flush() {
    if (empty())
      return cudaSuccess;
    cudaError_t status = on_device(device_, [&] {
      return launch_order::get().run(device_, stream_, false, updated_, [&] {
        return count_ < least_launches ? launch_each(stream_) : replay();
      });
    });
    bytes_.clear();
    updated_.clear();
    count_ = 0;
    return status;
  }

private:
  static constexpr std::size_t word = 8, least_launches = 16,
                               most_launches = 128, most_graphs = 256;

  struct head {
    const void *function;
    dim3 grid, block;
    unsigned dynamic, count;
  };

  struct graph {
    std::string bytes;
    cudaGraphExec_t executable = nullptr;
  };
  /// By the hashes of their batches. One that has been seen once is empty.
  struct graph_cache {
    unsigned generation = 0;
    std::unordered_map<std::size_t, graph> graphs;
  };

  void append(const void *from, std::size_t bytes) {
    bytes_.append(static_cast<const char *>(from), bytes);
  }

  cudaError_t launch_each(cudaStream_t stream) {
    std::vector<void *> arguments;
    for (char *next = bytes_.data(); next != bytes_.data() + bytes_.size();
         next += sizeof(launch_context) - word) {
      head own = {};
      std::memcpy(static_cast<void *>(&own), next, sizeof own);
      arguments.clear();
      for (next += sizeof own; arguments.size() <= own.count; next += word)
        arguments.push_back(next);
      CLAD_DETAIL_TRY(cudaLaunchKernel(own.function, own.grid, own.block,
                                       arguments.data(), own.dynamic, stream));
    }
    return cudaSuccess;
  }

  cudaError_t instantiate(cudaGraphExec_t &executable) {
    cudaStream_t aside = nullptr;
    CLAD_DETAIL_TRY(cudaStreamCreateWithFlags(&aside, cudaStreamNonBlocking));
    cudaGraph_t captured = nullptr;
    cudaError_t status =
        cudaStreamBeginCapture(aside, cudaStreamCaptureModeRelaxed);
    if (status == cudaSuccess) {
      status = launch_each(aside);
      if (cudaError_t ended = cudaStreamEndCapture(aside, &captured))
        status = ended;
    }
    if (status == cudaSuccess)
      status = cudaGraphInstantiate(&executable, captured, 0);
    if (captured)
      cudaGraphDestroy(captured);
    cudaStreamDestroy(aside);
    return status;
  }

  cudaError_t replay() {
    static std::mutex mutex;
    static std::map<int, graph_cache> caches;
    unsigned generation = 0;
    CLAD_DETAIL_TRY(device_generation(device_, generation));
    std::lock_guard<std::mutex> lock(mutex);
    graph_cache &cache = caches[device_];
    if (std::exchange(cache.generation, generation) != generation)
      cache.graphs.clear();
    if (cache.graphs.size() > most_graphs)
      for (auto &[hash, old] : std::exchange(cache.graphs, {}))
        if (old.executable)
          cudaGraphExecDestroy(old.executable);
    auto [place, is_new] =
        cache.graphs.try_emplace(std::hash<std::string>()(bytes_));
    graph &known = place->second;
    if (!is_new && !known.executable) {
      CLAD_DETAIL_TRY(instantiate(known.executable));
      known.bytes = bytes_;
    }
    return known.bytes == bytes_ ? cudaGraphLaunch(known.executable, stream_)
                                 : launch_each(stream_);
  }

  std::string bytes_;
  std::size_t count_ = 0;
  std::vector<byte_range> updated_;
  int device_ = 0;
  cudaStream_t stream_ = nullptr;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_LAUNCH_BATCH_CUH
