//===- Budget.h - The memory that a gradient may take -----------*- C++ -*-===//

#ifndef CLAD_RUNTIME_LOG_BUDGET_H
#define CLAD_RUNTIME_LOG_BUDGET_H

#include <atomic>
#include <cstdlib>

namespace clad {

namespace detail {

inline std::atomic<std::size_t> &memory_budget() {
  static std::atomic<std::size_t> bytes{[]() -> std::size_t {
    const char *text = std::getenv("CLAD_MEMORY_BUDGET");
    return text ? std::strtoull(text, nullptr, 10) : 0;
  }()};
  return bytes;
}

} // namespace detail

/// Sets the most memory that a later call of a host function's gradient may
/// take for adjoints and saved buffers; 0 restores the default.
inline void set_memory_budget(std::size_t bytes) {
  detail::memory_budget() = bytes;
}

} // namespace clad

#endif // CLAD_RUNTIME_LOG_BUDGET_H
