//===- Report.h - Where a gradient spent time and memory --------*- C++ -*-===//

#ifndef CLAD_RUNTIME_LOG_REPORT_H
#define CLAD_RUNTIME_LOG_REPORT_H

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

namespace clad {

/// What one call of a host function's gradient did.
struct report {
  /// All the steps of one kernel, or of another kind.
  struct steps {
    const char *name;
    std::size_t logged = 0, reversed = 0, replayed = 0;
    double reverse_ms = 0, replay_ms = 0;
  };
  /// Buffers that were saved, by the kernel and the parameter that first read
  /// them. The parameter is null for the values that a kernel records.
  struct saved {
    const char *kernel, *parameter;
    std::size_t bytes, copies = 0, most_held = 0;
  };

  /// Of the function.
  const char *name;
  std::vector<steps> kernels = {};
  std::vector<saved> buffers = {};
  /// At their peaks.
  std::size_t adjoint_bytes = 0, saved_bytes = 0, bytes_on_host = 0;

  /// A template, so that only a file that prints a report compiles this.
  template <class = void> void print(std::FILE *to = stderr) const {
    constexpr double megabyte = 1e6;
    std::fprintf(to, "clad: report of %s\n  %-32s %8s %9s %10s %9s %10s\n",
                 name, "step", "logged", "reversed", "ms", "replayed", "ms");
    for (const steps &k : kernels)
      std::fprintf(to, "  %-32s %8zu %9zu %10.3f %9zu %10.3f\n", k.name,
                   k.logged, k.reversed, k.reverse_ms, k.replayed, k.replay_ms);
    std::fprintf(to, "  %-32s %12s %9s %12s\n", "saved", "bytes", "copies",
                 "most at once");
    for (const saved &b : buffers) {
      std::string label =
          (b.parameter ? "'" + std::string(b.parameter) + "'" : "records") +
          " of " + b.kernel;
      std::fprintf(to, "  %-32s %12zu %9zu %12zu\n", label.c_str(), b.bytes,
                   b.copies, b.most_held);
    }
    std::fprintf(
        to, "  peak MB: %.3f of adjoints, %.3f saved, %.3f more on the host\n",
        double(adjoint_bytes) / megabyte, double(saved_bytes) / megabyte,
        double(bytes_on_host) / megabyte);
  }
};

namespace detail {

inline std::function<void(const report &)> &report_callback() {
  thread_local std::function<void(const report &)> callback;
  return callback;
}

} // namespace detail

/// Has this thread's gradients of host functions time their steps, and give
/// \p callback a report as they end. An empty one ends that. With CLAD_REPORT
/// in the environment, they print it.
inline void set_report_callback(std::function<void(const report &)> callback) {
  detail::report_callback() = std::move(callback);
}

} // namespace clad

#endif // CLAD_RUNTIME_LOG_REPORT_H
