//===- AdjointLock.h - Lets host threads share an adjoint -------*- C++ -*-===//
//
// A host gradient updates its adjoints without atomics. So calls that are given
// the same adjoint pointer take turns. A program with one thread skips this.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_ADJOINTLOCK_H
#define CLAD_RUNTIME_ADJOINTLOCK_H

#include <ctime>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

namespace clad::detail {

/// The adjoints that calls are using, in a hash table of lists.
class busy_adjoints {
public:
  struct entry {
    const void *adjoint, *thread;
    entry *next;
  };

  /// Enters all \p count entries at once, when no other thread has any of them.
  __attribute__((noinline)) static void enter(void *const *adjoints,
                                              entry *entries, unsigned count) {
    static thread_local char thread;
    constexpr long longest_pause = 1000000;
    for (unsigned done = 0, pause = 1000; done < count;) {
      entries[done] = {adjoints[done], &thread, nullptr};
      if (try_enter(entries[done])) {
        ++done;
        continue;
      }
      leave(entries, done);
      done = 0;
      std::timespec time = {0, pause};
      nanosleep(&time, nullptr);
      pause *= pause < longest_pause ? 2 : 1;
    }
  }

  __attribute__((noinline)) static void leave(entry *entries, unsigned count) {
    for (entry *e = entries; e != entries + count; ++e) {
      bucket &b = lock(e->adjoint);
      entry **link = &b.first;
      while (*link && *link != e)
        link = &(*link)->next;
      if (*link)
        *link = e->next;
      __atomic_clear(&b.is_locked, __ATOMIC_RELEASE);
    }
  }

private:
  struct alignas(64) bucket {
    bool is_locked;
    entry *first;
  };

  static bucket &lock(const void *adjoint) {
    constexpr unsigned long long count = 509;
    static bucket buckets[count];
    bucket &b = buckets[reinterpret_cast<unsigned long long>(adjoint) % count];
    while (__atomic_test_and_set(&b.is_locked, __ATOMIC_ACQUIRE)) {
    }
    return b;
  }

  static bool try_enter(entry &e) {
    if (!e.adjoint)
      return true;
    bucket &b = lock(e.adjoint);
    const entry *other = b.first;
    while (other && (other->adjoint != e.adjoint || other->thread == e.thread))
      other = other->next;
    if (!other) {
      e.next = b.first;
      b.first = &e;
    }
    __atomic_clear(&b.is_locked, __ATOMIC_RELEASE);
    return !other;
  }
};

template <unsigned Count> class adjoint_lock {
public:
  explicit adjoint_lock(void *const *adjoints) {
#if __has_include(<sys/single_threaded.h>)
    is_held_ = Count && !__libc_single_threaded;
#endif
    if (is_held_)
      busy_adjoints::enter(adjoints, entries_, Count);
  }
  adjoint_lock(const adjoint_lock &) = delete;
  adjoint_lock &operator=(const adjoint_lock &) = delete;
  ~adjoint_lock() {
    if (is_held_)
      busy_adjoints::leave(entries_, Count);
  }

private:
  bool is_held_ = Count;
  busy_adjoints::entry entries_[Count + 1];
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_ADJOINTLOCK_H
