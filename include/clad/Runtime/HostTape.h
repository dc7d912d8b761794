//===- HostTape.h - Working memory of a host gradient -----------*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOSTTAPE_H
#define CLAD_RUNTIME_HOSTTAPE_H

#include "clad/Runtime/HostScratch.h"

namespace clad::detail {

/// A stack of the values that the reverse sweep needs.
class host_tape {
public:
  host_tape() = default;
  host_tape(const host_tape &) = delete;
  host_tape &operator=(const host_tape &) = delete;
  ~host_tape();

  /// One for each chunk of a parallel loop.
  struct lane;
  lane *lanes();

  template <class... T> void push(T... values) {
    constexpr std::size_t record = (sizeof(T) + ...);
    if (capacity_ - size_ < record)
      grow(record);
    unsigned char *at = bytes_ + size_;
    ((std::memcpy(at, &values, sizeof(T)), at += sizeof(T)), ...);
    size_ += record;
  }

  template <class... T> void pop(T &...values) {
    size_ -= (sizeof(T) + ...);
    const unsigned char *at = bytes_ + size_;
    ((std::memcpy(&values, at, sizeof(T)), at += sizeof(T)), ...);
  }

private:
  void grow(std::size_t record) {
    capacity_ = 2 * capacity_ + record + 1024;
    void *moved = std::realloc(bytes_, capacity_);
    if (!moved)
      out_of_memory("the tape");
    bytes_ = static_cast<unsigned char *>(moved);
  }

  unsigned char *bytes_ = nullptr;
  std::size_t size_ = 0, capacity_ = 0;
  lane *lanes_ = nullptr;
};

/// Threads must not share a line of the cache.
struct alignas(64) host_tape::lane {
  host_tape tape;
};

inline host_tape::~host_tape() {
  std::free(bytes_);
  delete[] lanes_;
}

inline host_tape::lane *host_tape::lanes() {
  constexpr std::size_t count = 256;
  return lanes_ ? lanes_ : lanes_ = new lane[count];
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOSTTAPE_H
