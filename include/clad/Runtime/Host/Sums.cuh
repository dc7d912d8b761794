//===- Sums.cuh - Adjoints of the numbers that kernels take -----*- C++ -*-===//
//
// Each is summed on the device, over all the launches that took the number. So
// the host waits for the GPU only when it needs the total.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_HOST_SUMS_CUH
#define CLAD_RUNTIME_HOST_SUMS_CUH

#include "clad/Runtime/Host/Workspace.cuh"

#include <cstring>

namespace clad::detail {

class argument_sums {
public:
  argument_sums(workspace &memory, stream_order &streams)
      : memory_(memory), streams_(streams) {}

  /// Sums end in the reverse of the order in which they start.
  int start(bool is_float) {
    stack_.push_back({is_float});
    return static_cast<int>(stack_.size()) - 1;
  }

  cudaError_t finish(double &total) {
    if (stack_.back().cell)
      CLAD_DETAIL_TRY(collect());
    total = stack_.back().total;
    stack_.pop_back();
    return cudaSuccess;
  }

  /// Makes sure that cell_of() can be called \p count times, for a kernel on
  /// the current stream.
  cudaError_t reserve(std::size_t count) {
    constexpr std::size_t least = 64;
    int device = streams_.current().device;
    if (owners_.size() + count < capacity_ && device == device_)
      return cudaSuccess;
    CLAD_DETAIL_TRY(collect());
    if (cells_)
      memory_.release(cells_);
    device_ = device;
    capacity_ = least + 2 * count;
    return memory_.allocate_zeroed(cells_, capacity_ * sizeof(double));
  }

  /// Where a kernel adds to a sum. The first cell takes what nobody wants.
  void *cell_of(int number) {
    if (number < 0)
      return cells_;
    if (!stack_[number].cell) {
      owners_.push_back(number);
      stack_[number].cell = owners_.size();
    }
    return cells_ + stack_[number].cell * sizeof(double);
  }

private:
  struct sum {
    bool is_float;
    std::size_t cell = 0;
    double total = 0;
  };

  cudaError_t collect() {
    if (owners_.empty())
      return cudaSuccess;
    std::vector<double> parts(owners_.size());
    std::size_t bytes = parts.size() * sizeof(double);
    char *first = cells_ + sizeof(double);
    CLAD_DETAIL_TRY(streams_.on(device_, [&](cudaStream_t stream) {
      return cudaMemcpyAsync(parts.data(), first, bytes, cudaMemcpyDeviceToHost,
                             stream);
    }));
    CLAD_DETAIL_TRY(streams_.synchronize());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      sum &s = stack_[owners_[i]];
      float narrow = 0;
      std::memcpy(&narrow, &parts[i], sizeof narrow);
      s.total += s.is_float ? narrow : parts[i];
      s.cell = 0;
    }
    owners_.clear();
    return streams_.on(device_, [&](cudaStream_t stream) {
      return cudaMemsetAsync(first, 0, bytes, stream);
    });
  }

  workspace &memory_;
  stream_order &streams_;
  std::vector<sum> stack_;
  /// The sum that has each cell, from the second on.
  std::vector<int> owners_;
  char *cells_ = nullptr;
  std::size_t capacity_ = 0;
  int device_ = any_device;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_SUMS_CUH
