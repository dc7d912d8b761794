//===- Progress.h - Tells the user how far a gradient has come --*- C++ -*-===//

#ifndef CLAD_RUNTIME_LOG_PROGRESS_H
#define CLAD_RUNTIME_LOG_PROGRESS_H

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>

namespace clad {

/// How far the reverse sweep of a host function has come, in steps: launches,
/// copies, messages, parallel loops and calls that have rules.
struct progress {
  /// Of the function.
  const char *name;
  std::size_t reversed, total;
  /// How many have run again from checkpoints.
  std::size_t replayed;
};

namespace detail {

inline std::function<void(const progress &)> &progress_callback() {
  thread_local std::function<void(const progress &)> callback;
  return callback;
}

/// What names a stretch of time in a profiler; see Differentiator/Nvtx.h.
struct profiler_hooks {
  void (*push)(const char *name);
  void (*pop)();
};
inline profiler_hooks profiler = {};

class progress_report {
public:
  class range {
  public:
    explicit range(const char *name) {
      if (pop_)
        profiler.push(name);
    }
    range(const range &) = delete;
    range &operator=(const range &) = delete;
    ~range() {
      if (pop_)
        pop_();
    }

  private:
    void (*pop_)() = profiler.pop;
  };

  explicit progress_report(const char *name) : name_(name), call_(name) {
    sweep_.emplace("forward sweep");
  }

  void turn(std::size_t steps) {
    total_ = steps;
    sweep_.emplace("reverse sweep");
  }
  void report(std::size_t left, std::size_t replayed) const {
    if (progress_callback())
      progress_callback()({name_, total_ - left, total_, replayed});
  }

private:
  const char *name_;
  std::size_t total_ = 0;
  range call_;
  std::optional<range> sweep_;
};

} // namespace detail

/// Has this thread's gradients call \p callback after each step that they
/// reverse. The GPU may be some steps behind. An empty one ends that.
inline void
set_progress_callback(std::function<void(const progress &)> callback) {
  detail::progress_callback() = std::move(callback);
}

} // namespace clad

#endif // CLAD_RUNTIME_LOG_PROGRESS_H
