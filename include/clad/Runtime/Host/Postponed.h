//===- Postponed.h - Handles that a reverse sweep still needs ---*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_POSTPONED_H
#define CLAD_RUNTIME_HOST_POSTPONED_H

#include <functional>
#include <utility>
#include <vector>

namespace clad::detail {

/// Once it is open, this thread's libraries destroy their handles at its end.
class postponed_calls {
public:
  postponed_calls() = default;
  postponed_calls(const postponed_calls &) = delete;
  postponed_calls &operator=(const postponed_calls &) = delete;
  ~postponed_calls() {
    if (current == this)
      current = outer_;
    for (const std::function<void()> &call : calls_)
      call();
  }

  void open() {
    if (current != this)
      outer_ = std::exchange(current, this);
  }

  /// Returns false if there is no reason to wait.
  static bool add(std::function<void()> call) {
    if (current)
      current->calls_.push_back(std::move(call));
    return current;
  }

private:
  static inline thread_local postponed_calls *current = nullptr;
  postponed_calls *outer_ = nullptr;
  std::vector<std::function<void()>> calls_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_POSTPONED_H
