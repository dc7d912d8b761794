//===- Log.h - The log of a function of parallel loops ----------*- C++ -*-===//
//
// Host code may write a few elements of a View between two loops, as at a
// boundary. Those are kept as a step, so that the loops can run again across
// it.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_LOG_H
#define CLAD_LIBRARIES_KOKKOS_LOG_H
#pragma clang system_header

#include "clad/Libraries/Kokkos/Memory.h"

#include <cstdio>

namespace clad::detail::kokkos {

/// For a function that does not use CUDA itself. It knows no allocations.
class own_log final : public open_log {
public:
  explicit own_log(log_backend &memory) : memory_(memory) {}

  history &steps() override { return steps_; }
  buffer_list &buffers() override { return buffers_; }
  log_backend &memory() override { return memory_; }
  known_allocation &allocation_of(const char *pointer) override {
    known_allocation *known = nullptr;
    buffers_.for_each_loose(byte_range::at(pointer, 1),
                            [&](detail::buffer &b) { known = b.parent; });
    return known ? *known : buffers_.loose(place_of(pointer));
  }

  bool has_failed() const override { return status_; }
  bool check(log_status status) override {
    if (status && !status_) {
      host_status() = status_ = log_status::error(memory_.explain(status));
      std::fprintf(stderr, "clad: there is no gradient: %s\n",
                   memory_.cause.empty() ? "out of memory"
                                         : memory_.cause.c_str());
    }
    return !status;
  }

private:
  log_backend &memory_;
  buffer_list buffers_{memory_};
  history steps_{"Kokkos", memory_, buffers_, /*restores=*/false};
  int status_ = 0;
};

/// What host code has written to one buffer since the last loop.
class host_patch final : public step {
public:
  host_patch(order &work, detail::buffer &target) : work_(work) {
    touch(target).writes = is_silent = true;
    is_repeatable = target.parent->kind != memory_kind::device;
  }

  void add(byte_range part) {
    constexpr std::size_t least_saving = 16, bytes_of_entry = sizeof part;
    if (!is_repeatable)
      return;
    part = part.clipped(target().range());
    if (!parts_.empty() && parts_.back().holds(part))
      return;
    size_ += part.size();
    if (!parts_.empty() && parts_.back().end == part.begin) {
      parts_.back().end = part.end;
    } else {
      parts_.push_back(part);
      size_ += bytes_of_entry;
    }
    if (size_ > std::max<std::size_t>(target().bytes / least_saving, 256)) {
      is_repeatable = false;
      parts_ = std::vector<byte_range>();
    }
  }

  /// The writes are over.
  void keep() {
    for (byte_range part : parts_)
      bytes_.insert(bytes_.end(), address(part.begin), address(part.end));
  }

  log_status prepare() override { return {}; }
  log_status repeat() override {
    work_.wait();
    const char *next = bytes_.data();
    for (byte_range part : parts_)
      std::memcpy(moved(&target(), address(part.begin)),
                  std::exchange(next, next + part.size()), part.size());
    return {};
  }
  bool has_seed() const override { return false; }
  log_status reverse() override { return {}; }

  detail::buffer &target() const { return *accesses[0].target; }

private:
  order &work_;
  std::vector<byte_range> parts_;
  std::vector<char> bytes_;
  std::size_t size_ = 0;
};

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_LOG_H
