//===- Audit.h - One launch, for check_gradient to test alone ---*- C++ -*-===//

#ifndef CLAD_RUNTIME_HOST_AUDIT_H
#define CLAD_RUNTIME_HOST_AUDIT_H

#include <cstddef>
#include <functional>
#include <vector>

namespace clad::detail {

struct audited_launch {
  using words = std::vector<unsigned long long>;
  struct argument {
    const char *name;
    bool is_pointer, is_selected;
    unsigned real_bytes;
    /// How far the kernel may go from the pointer.
    std::size_t bytes;
  };

  const char *name;
  /// Which launch of that kernel it is, from 1.
  std::size_t number;
  std::vector<argument> arguments;
  words values;
  /// Both take other values, and give a cudaError_t.
  std::function<int(words)> primal;
  std::function<int(words, const std::vector<void *> &adjoints)> gradient;
};

/// If there is one, this thread's gradients show it each launch before that
/// runs.
inline std::function<void(const audited_launch &)> &launch_auditor() {
  thread_local std::function<void(const audited_launch &)> auditor;
  return auditor;
}

} // namespace clad::detail

#endif // CLAD_RUNTIME_HOST_AUDIT_H
