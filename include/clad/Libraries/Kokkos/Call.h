//===- Call.h - What one call of a derivative keeps -------------*- C++ -*-===//
//
// A View that the caller gave no adjoint gets one that is found from its
// address. The reverse of a loop reads the Views as they were before the loop:
// it notes which it will need, and they are copied only if, and when, something
// is about to overwrite them.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_KOKKOS_CALL_H
#define CLAD_LIBRARIES_KOKKOS_CALL_H

#pragma clang system_header

#include "clad/Libraries/Kokkos/Memory.h"
#include "clad/Runtime/Objects.h"
#include "clad/Runtime/Tangents.h"

#include <deque>
#include <memory>

namespace clad::detail::kokkos {

using record = Kokkos::Impl::SharedAllocationRecord<void, void>;

/// The contents of a buffer at some time.
struct version {
  block original;
  /// Null while the original still has them.
  char *copy = nullptr;

  void *find(const void *pointer) const {
    return (copy ? copy : original.start) +
           (static_cast<const char *>(pointer) - original.start);
  }
};

class call : public order {
public:
  static inline thread_local call *current = nullptr;

  explicit call(bool is_reverse)
      : is_reverse_(is_reverse), outer_(std::exchange(current, this)) {}
  call(const call &) = delete;
  call &operator=(const call &) = delete;
  ~call() {
    wait();
    current = outer_;
    for (record *view : released_)
      record::decrement(view);
    if (!taken_.empty())
      pool::instance().give(taken_);
  }

  /// An object that lives as long as the call.
  template <class T, class... A> T &make(A &&...arguments) {
    auto made = std::make_shared<T>(static_cast<A &&>(arguments)...);
    objects_.push_back(made);
    return *made;
  }

  /// The reverse sweep may read any View, so none is freed before it.
  void release(record *view) {
    if (is_reverse_ && view->use_count() == 1)
      released_.push_back(view);
    else
      record::decrement(view);
  }

  /// Notes a new allocation, which may lie where an earlier one did.
  void adopt(block fresh) {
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
    if (!shadows[level].start)
      shadows[level] = duplicate(primal, /*is_cleared=*/true);
    return shadows[level].start + (pointer - primal.start);
  }

  /// The present contents of \p buffer. Nobody else gets a private version.
  const version &keep(block buffer, bool is_private) {
    if (is_private)
      return versions_.emplace_back(
          version{buffer, duplicate(buffer, /*is_cleared=*/false).start});
    for (const version *v : uncopied_)
      if (v->original.start <= buffer.start &&
          buffer.end() <= v->original.end())
        return *v;
    return *uncopied_.emplace_back(&versions_.emplace_back(version{buffer}));
  }

  /// Comes before a write to \p buffer.
  void writes(block buffer) {
    for (std::size_t i = uncopied_.size(); i-- > 0;) {
      version &v = *uncopied_[i];
      if (!v.original.overlaps(buffer))
        continue;
      v.copy = duplicate(v.original, /*is_cleared=*/false).start;
      uncopied_[i] = uncopied_.back();
      uncopied_.pop_back();
    }
  }

  void copy_all() {
    while (!uncopied_.empty())
      writes(uncopied_.back()->original);
  }

  block zeros(std::size_t bytes, place where) {
    return make_block(nullptr, bytes, where);
  }
  void recycle(block own) { spare_.push_back(own); }

  /// A block in the same kind of memory as \p original, with its contents or
  /// with zeros.
  block duplicate(block original, bool is_cleared) {
    return make_block(is_cleared ? nullptr : original.start, original.bytes,
                      place_of(original.start));
  }

private:
  block make_block(const void *from, std::size_t bytes, place where) {
    auto spare = std::find_if(spare_.begin(), spare_.end(), [&](block b) {
      return b.bytes == bytes && b.where == where;
    });
    block made = spare != spare_.end()
                     ? *spare
                     : taken_.emplace_back(pool::instance().take(bytes, where));
    if (spare != spare_.end())
      spare_.erase(spare);
    copy(made.start, from, bytes, where == place::host);
    // The host may use it next.
    if (where == place::unified || where == place::pinned)
      wait();
    return made;
  }

  struct shadowed {
    block primal;
    std::vector<block> shadows;
  };

  bool is_reverse_;
  call *outer_;
  std::map<char *, shadowed> known_;
  std::map<char *, std::size_t> reals_;
  std::vector<block> taken_, spare_;
  std::deque<version> versions_;
  std::vector<version *> uncopied_;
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
  call::current->writes(block_at(start, bytes));
}

inline void writes_reals(const volatile void *start, std::size_t bytes) {
  call::current->note_reals(block_at(start, bytes == unknown ? 1 : bytes));
}

inline void moves_bytes(const volatile void *start, std::size_t bytes) {
  if (call::current->has_reals(block_at(start, bytes == unknown ? 1 : bytes)))
    give_up("a View of bytes is copied or filled, and a View of floating-point "
            "values lies in it; copy or fill that View instead");
}

inline void writes_anything() { call::current->copy_all(); }

inline void wait() { call::current->wait(); }

/// Copies between memory spaces, or clears if \p from is null.
inline void transfer(void *to, const void *from, std::size_t bytes) {
  wait();
  call::current->copy(to, from, bytes,
                      place_of(to) == place::host &&
                          (!from || place_of(from) == place::host));
  wait();
}

} // namespace clad::detail::kokkos

#endif // CLAD_LIBRARIES_KOKKOS_CALL_H
