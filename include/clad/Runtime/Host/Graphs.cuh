//===- Graphs.cuh - Graphs that the function captures -----------*- C++ -*-===//
//
// A captured step goes into the real graph, and is noted besides. A launch of
// that graph then runs the noted steps one by one, as if the function had made
// them.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_GRAPHS_CUH
#define CLAD_RUNTIME_HOST_GRAPHS_CUH

#include "clad/Runtime/Host/Context.cuh"

#include <memory>

namespace clad::detail {

class graph_table {
public:
  using step = std::function<void(void *stream)>;
  using steps = std::vector<step>;

  bool is_capturing() const { return open_ != nullptr; }
  /// Events may have brought other streams into the capture.
  bool captures(void *stream) const {
    auto status = cudaStreamCaptureStatusNone;
    return open_ &&
           !cudaStreamIsCapturing(static_cast<cudaStream_t>(stream), &status) &&
           status != cudaStreamCaptureStatusNone;
  }

  void begin() { open_ = std::make_shared<steps>(); }
  void add(step again) { open_->push_back(std::move(again)); }
  void end(void *graph) { known_[graph] = std::move(open_); }

  /// The graph has other nodes too if a library has added some.
  void instantiate(void *executable, void *graph) {
    std::size_t nodes = 0;
    cudaGraphGetNodes(static_cast<cudaGraph_t>(graph), nullptr, &nodes);
    std::shared_ptr<steps> noted = known_[graph];
    known_[executable] = noted && noted->size() == nodes ? noted : nullptr;
  }
  /// Null if they are not known.
  const steps *find(void *executable) { return known_[executable].get(); }

private:
  std::shared_ptr<steps> open_;
  std::map<void *, std::shared_ptr<steps>> known_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_GRAPHS_CUH
