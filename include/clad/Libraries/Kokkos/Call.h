//===- Call.h - What one call of a derivative keeps -------------*- C++ -*-===//
//
// A View that the caller gave no adjoint gets one that is found from its
// address. Each loop is a step of a log, which keeps the Views as they were or
// computes them again. In a host program, that log and those adjoints are the
// program's.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_CALL_H
#define CLAD_LIBRARIES_KOKKOS_CALL_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Log.h"
#include "clad/Runtime/Objects.h"
#include "clad/Runtime/Tangents.h"

#include <memory>
#include <optional>

namespace clad::detail::kokkos {

using record = Kokkos::Impl::SharedAllocationRecord<void, void>;

class call final : public call_memory {
public:
  static inline thread_local call *current = nullptr;

  explicit call(bool is_reverse, open_log *host_program = nullptr)
      : is_reverse_(is_reverse), outer_(std::exchange(current, this)) {
    program = host_program;
    log_ = program ? program : &own_.emplace(*this);
  }
  ~call() override {
    // What is to be put back must be so before the Views are freed.
    if (program) {
      program->check(program->steps().restore());
      program->enter_host();
    }
    wait();
    current = outer_;
    for (record *view : released_)
      record::decrement(view);
  }

  open_log &log() { return *log_; }
  /// Whether a loop of the forward sweep can be logged now.
  bool start_step() {
    bool can_log = !log_->has_failed() && !log_->steps().is_reversing();
    for (std::unique_ptr<host_patch> &patch : patches_) {
      if (!can_log)
        break;
      patch->keep();
      log_->steps().after(std::move(patch));
    }
    patches_.clear();
    return can_log;
  }

  /// An object that lives as long as the call.
  template <class T, class... A> T &make(A &&...arguments) {
    auto made = std::make_shared<T>(static_cast<A &&>(arguments)...);
    objects_.push_back(made);
    return *made;
  }

  /// The reverse sweep may read any View, so none is freed before it.
  using call_memory::release;
  void release(record *view) {
    if (is_reverse_ && view->use_count() == 1)
      released_.push_back(view);
    else
      record::decrement(view);
  }

  /// Notes a new allocation, which may lie where an earlier one did.
  void adopt(block fresh) {
    if (program && fresh.bytes)
      program->adopt(fresh.start, fresh.bytes);
    auto next = known_.lower_bound(fresh.end());
    while (next != known_.begin() &&
           std::prev(next)->second.primal.overlaps(fresh)) {
      for (const block &shadow : std::prev(next)->second.shadows)
        if (shadow.start)
          recycle(shadow);
      known_.erase(std::prev(next));
    }
    if (fresh.bytes)
      known_[fresh.start] = {fresh, {}};
    reals_.erase(reals_.lower_bound(fresh.start),
                 reals_.lower_bound(fresh.end()));
  }

  /// Notes a buffer of floating-point values that may have derivatives.
  void note_reals(block buffer) {
    std::size_t &bytes = reals_[buffer.start];
    bytes = std::max(bytes, buffer.bytes);
  }
  bool has_reals(block buffer) const {
    return std::any_of(reals_.begin(), reals_.end(), [&](const auto &noted) {
      return block_at(noted.first, noted.second).overlaps(buffer);
    });
  }

  /// The zeroed adjoint (level 0) or tangent of the cell at \p pointer, or null
  /// if nothing tells how far its allocation reaches.
  void *shadow_of(char *pointer, unsigned level) {
    auto next = known_.upper_bound(pointer);
    if (next == known_.begin() ||
        pointer >= std::prev(next)->second.primal.end()) {
      block around = allocation_around(pointer);
      if (!around.bytes)
        return nullptr;
      next = std::next(
          known_.insert_or_assign(around.start, shadowed{around, {}}).first);
    }
    auto &[primal, shadows] = std::prev(next)->second;
    shadows.resize(std::max<std::size_t>(shadows.size(), level + 1));
    if (!shadows[level].start) {
      shadows[level] = zeros_like(primal);
      expect_adjoint(primal.bytes);
    }
    return shadows[level].start + (pointer - primal.start);
  }

  /// Comes before host code writes \p range.
  void writes(byte_range range) {
    log_->buffers().for_each_loose(range, [&](detail::buffer &b) {
      if (log_->has_failed())
        return;
      if (log_->steps().is_reversing()) {
        log_->check(log_->steps().disturb(b));
        return;
      }
      auto patch = std::find_if(patches_.begin(), patches_.end(),
                                [&](auto &p) { return &p->target() == &b; });
      if (patch == patches_.end()) {
        patch = patches_.insert(patch, std::make_unique<host_patch>(*this, b));
        log_->check(log_->steps().before(**patch));
      }
      (*patch)->add(range);
    });
  }

  /// Comes before anything may write or free \p range.
  void loses(byte_range range) {
    start_step();
    log_->buffers().for_each_loose(range, [&](detail::buffer &b) {
      if (!log_->has_failed())
        log_->check(log_->steps().disturb(b));
      buffer_list::drop(b);
    });
  }

  /// In the same kind of memory as \p original.
  block zeros_like(block original) {
    return make_block(nullptr, original.bytes, place_of(original.start));
  }

private:
  struct shadowed {
    block primal;
    std::vector<block> shadows;
  };

  bool is_reverse_;
  call *outer_;
  std::map<char *, shadowed> known_;
  std::map<char *, std::size_t> reals_;
  std::optional<own_log> own_;
  open_log *log_;
  std::vector<std::unique_ptr<host_patch>> patches_;
  std::vector<record *> released_;
  std::vector<std::shared_ptr<void>> objects_;
};

/// The number of bytes behind a pointer that belongs to no View.
inline constexpr std::size_t unknown = ~std::size_t{0};

// What generated code calls. It holds the records of Views as integers,
// which are odd if the references are not counted.

inline void retain(std::uintptr_t view) {
  if (view % 2 == 0)
    record::increment(reinterpret_cast<record *>(view));
}

inline void release(std::uintptr_t view) {
  if (view % 2)
    return;
  if (call::current)
    call::current->release(reinterpret_cast<record *>(view));
  else
    record::decrement(reinterpret_cast<record *>(view));
}

/// The part of a View's \p span that exists. That of a subview counts the gap
/// to a next row, which may lie outside the allocation.
inline std::size_t existing_bytes(std::uintptr_t view, std::uintptr_t start,
                                  std::size_t reach, std::size_t span) {
  if (span <= reach || !reach)
    return reach;
  if (view % 2)
    give_up(
        "a parallel loop calls data(), and has an unmanaged View with gaps; "
        "index that View, or capture one without gaps");
  const auto &owner = *reinterpret_cast<record *>(view);
  return std::min(span, reinterpret_cast<std::uintptr_t>(owner.data()) +
                            owner.size() - start);
}

inline void *adopt(std::uintptr_t address, std::size_t bytes) {
  auto *start = reinterpret_cast<void *>(address);
  call::current->adopt(block_at(start, bytes));
  return start;
}

inline void *shadow_of(host_scratch &scratch, const volatile void *pointer,
                       unsigned level) {
  if (!pointer)
    return nullptr;
  if (void *found = call::current->shadow_of(block_at(pointer, 0).start, level))
    return found;
  return level ? tangent_in(scratch, pointer, level - 1)
               : scratch.adjoint_of(pointer);
}

inline void writes(const volatile void *start, std::size_t bytes) {
  call::current->writes(byte_range::at(start, bytes));
}

inline void writes_reals(const volatile void *start, std::size_t bytes) {
  call::current->note_reals(block_at(start, bytes == unknown ? 1 : bytes));
}

inline void moves_bytes(const volatile void *start, std::size_t bytes) {
  if (call::current->has_reals(block_at(start, bytes == unknown ? 1 : bytes)))
    give_up("a View of bytes is copied or filled, and a View of floating-point "
            "values lies in it; copy or fill that View instead");
}

inline void writes_anything() {
  call::current->loses({0, byte_range::unbounded});
}

inline void wait() { call::current->wait(); }

/// Copies between memory spaces, or clears if \p from is null.
inline void transfer(void *to, const void *from, std::size_t bytes) {
  wait();
  call::current->copy(to, from, bytes,
                      place_of(to) == memory_kind::pageable &&
                          (!from || place_of(from) == memory_kind::pageable));
  wait();
}

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_CALL_H
