//===- CheckResult.h - What check_gradient takes and gives ----------------===//

#ifndef CLAD_DIFFERENTIATOR_CHECKRESULT_H
#define CLAD_DIFFERENTIATOR_CHECKRESULT_H

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace clad {

struct check_options {
  /// The relative difference that is no error. 0 chooses by the type of the
  /// reals. The error of the differences themselves is allowed on top of it.
  double tolerance = 0;
  /// The largest step, relative to the values. 0 chooses by their type.
  double step = 0;
  /// How many entries of each argument are checked one by one.
  std::size_t entries = 32;
  unsigned seed = 0;
  /// Whether a failure is printed on the standard error stream.
  bool prints = true;
  /// Host memory that pointers lead to, as its start and its size in bytes.
  std::vector<std::pair<const void *, std::size_t>> buffers = {};

  template <class T>
  check_options &add_buffer(const T *first, std::size_t count) {
    buffers.emplace_back(first, count * sizeof(T));
    return *this;
  }
};

struct check_result {
  struct mismatch {
    /// The parameter's name, or `this`.
    std::string argument;
    /// The outermost index, or 0 if there is none.
    std::size_t index;
    /// The whole name, such as `points[3].x`.
    std::string entry;
    double gradient, finite_difference;
  };

  bool passed = false;
  /// Entries that agree, and those whose differences were too rough to tell.
  std::size_t agreed = 0, undecided = 0;
  std::vector<mismatch> mismatches = {};
  /// The outcome in words.
  std::string message = {};

  explicit operator bool() const { return passed; }
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_CHECKRESULT_H
