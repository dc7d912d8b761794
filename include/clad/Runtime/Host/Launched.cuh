//===- Launched.cuh - What the compiler says of a kernel --------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_LAUNCHED_CUH
#define CLAD_RUNTIME_HOST_LAUNCHED_CUH

#include "clad/Runtime/Host/Context.cuh"

namespace clad::detail {

/// The byte of \p range, which has some, that is nearest to \p pointer.
inline char *nearest_in(byte_range range, char *pointer) {
  return std::clamp(pointer, address(std::max(range.begin, 0LL)),
                    address(std::max(range.end - 1, 0LL)));
}

/// What \p find gives for the allocation that a kernel uses through \p pointer,
/// at the offsets \p touched. The pointer itself may lie in another, or in
/// none.
template <class Find>
auto owner_of(char *pointer, byte_range touched, Find find) {
  auto *owner =
      find(touched.empty() ? pointer : nearest_in(touched + pointer, pointer));
  for (int back = 0; back < 2 && !owner; ++back)
    owner = find(pointer - back);
  return owner;
}

/// What \p extent has of \p touched, or else the byte nearest to \p pointer.
inline byte_range part_in(byte_range extent, byte_range touched,
                          char *pointer) {
  return touched.overlaps(extent)
             ? touched.clipped(extent)
             : byte_range::at(nearest_in(extent, pointer), 1);
}

/// What the device pass has put after the code of a plan.
struct kernel_summary {
  template <class T> struct list {
    const T *first = nullptr, *last = nullptr;
    const T *begin() const { return first; }
    const T *end() const { return last; }
  };

  bool is_repeatable = false, prints = false;
  /// Whether the twin always runs in place of the primal, with exact sums.
  bool sums_exactly = false;
  long long fingerprint = 0;
  /// The arguments that have adjoints, and for each scratch adjoint the
  /// variable that it belongs to, or 0.
  list<long long> selected, scratch;
  list<plan::use> uses;

  kernel_summary() = default;
  explicit kernel_summary(const kernel_plan &plan) {
    const long long *word = plan.code + plan.summary;
    is_repeatable = *word++;
    prints = *word++;
    sums_exactly = *word++;
    fingerprint = *word++;
    take(word, selected);
    take(word, scratch);
    take(word, uses);
  }

private:
  template <class T> static void take(const long long *&word, list<T> &items) {
    items.first = reinterpret_cast<const T *>(word + 1);
    items.last = items.first + *word;
    word = reinterpret_cast<const long long *>(items.last);
  }
};

/// The device's variables that the host can name.
class variable_table {
public:
  void declare(long long id, const void *symbol, std::size_t bytes,
               bool is_managed, unsigned flows) {
    list_[id] = {symbol, bytes, flows,
                 is_managed ? pointer_pair(symbol, nullptr).primal : nullptr};
  }

  /// Makes sure that each of \p device, which is current, is a buffer of its
  /// own, however CUDA lays them out.
  cudaError_t locate(buffer_table &buffers, int device) {
    for (auto &[id, v] : list_) {
      void *address = v.managed;
      if (!address)
        CLAD_DETAIL_TRY(cudaGetSymbolAddress(&address, v.symbol));
      buffer *&owner = owners_[{id, device}];
      owner = v.managed && v.shared
                  ? v.shared
                  : &buffers.fix(buffers.add(address, v.bytes));
      v.shared = owner;
    }
    return cudaSuccess;
  }

  unsigned flows_of(long long id) const { return list_.at(id).flows; }

  buffer *find(long long id, int device) const {
    auto found = owners_.find({id, device});
    return found == owners_.end() ? nullptr : found->second;
  }

private:
  struct variable {
    const void *symbol;
    std::size_t bytes;
    unsigned flows;
    /// The address of one that all devices share, and its buffer.
    char *managed;
    buffer *shared = nullptr;
  };
  std::map<std::pair<long long, int>, buffer *> owners_;
  std::map<long long, variable> list_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_LAUNCHED_CUH
