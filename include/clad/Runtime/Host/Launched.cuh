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
  /// Whether it has values of 16 bits, and the argument of
  /// clad::detail::shortcuts.
  bool is_narrow = false, has_shortcuts = false;
  std::size_t least_stale_bytes = 0;
  /// What the twin leaves for the gradient, for each thread.
  long long record_bytes = 0;
  long long fingerprint = 0;
  std::size_t arguments = 0;
  /// The arguments that have adjoints, and for each scratch adjoint the
  /// variable that it belongs to, or 0.
  list<long long> selected, scratch;
  list<plan::use> uses;
  /// The first written_set.
  const long long *written = nullptr;

  kernel_summary() = default;
  explicit kernel_summary(const kernel_plan &plan) {
    const long long *word = plan.code + plan.summary;
    is_repeatable = *word++;
    prints = *word++;
    sums_exactly = *word++;
    is_narrow = *word++;
    has_shortcuts = *word++;
    least_stale_bytes = *word++;
    record_bytes = *word++;
    fingerprint = *word++;
    arguments = *word++;
    take(word, selected);
    take(word, scratch);
    take(word, uses);
    written = word;
  }

private:
  template <class T> static void take(const long long *&word, list<T> &items) {
    items.first = reinterpret_cast<const T *>(word + 1);
    items.last = items.first + *word;
    word = reinterpret_cast<const long long *>(items.last);
  }
};

/// The bytes that a launch writes through one argument. In a summary it is the
/// position, or -1 after the last; the number of the arguments that determine
/// it, or -1, and their positions; and a formula, with a count of conditions.
struct written_set {
  long long position;
  /// It has at least so many.
  std::size_t bytes = 0;
  /// The same for launches that write the same offsets, or 0 if that is
  /// unknown.
  unsigned long long pattern = 0;

  /// Reads the one at \p word, and moves that past it. \p launch stands for the
  /// kernel and its shape.
  written_set(const long long *&word, const launch_ranges &ranges,
              const unsigned long long *arguments, unsigned long long launch)
      : position(*word++) {
    long long determinants = *word++;
    if (determinants >= 0)
      pattern = mixed(launch, position);
    for (; determinants > 0; --determinants)
      pattern = mixed(pattern, arguments[*word++]);
    interval least = ranges.value(*word++);
    bytes = least.empty() ? 0 : std::max(least.low, 0LL);
    for (long long count = *word++; count > 0; --count)
      bytes = ranges.meets(word) ? bytes : 0;
  }

  /// A hash of the two, which is not 0.
  static unsigned long long mixed(unsigned long long hash,
                                  unsigned long long word) {
    constexpr unsigned long long odd = 0x9e3779b97f4a7c15;
    hash = (hash ^ word) * odd;
    hash = (hash ^ hash >> 32) * odd;
    return (hash ^ hash >> 29) | 1;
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
