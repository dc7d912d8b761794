// What the tests of clad::check_gradient expect of its result.
#ifndef CHECK_EXPECT_H
#define CHECK_EXPECT_H

#include "clad/Differentiator/CheckGradient.h"

#include <cstdio>
#include <string>

inline int failures = 0;

inline void expect(bool holds, const std::string &what,
                   int line = __builtin_LINE()) {
  if (!holds)
    std::printf("line %d: %s\n", line, what.c_str());
  failures += !holds;
}

// Most entries are decided, so that passing means something.
inline void expectPass(const clad::check_result &result,
                       int line = __builtin_LINE()) {
  expect(result.passed && result.agreed > 4 * result.undecided, result.message,
         line);
}

// Only `entry` is reported.
inline void expectWrong(const clad::check_result &result, const char *entry,
                        int line = __builtin_LINE()) {
  expect(!result && result.mismatches.size() == 1 &&
             result.mismatches[0].entry == entry,
         result.message, line);
}

inline void expectRefusal(const clad::check_result &result, const char *reason,
                          int line = __builtin_LINE()) {
  expect(!result && result.message.find(reason) != std::string::npos,
         result.message, line);
}

inline double between(double low, double high) {
  static unsigned long long state = 1;
  state = state * 6364136223846793005ULL + 1;
  return low + (high - low) * double(state >> 11) * 0x1p-53;
}

template <class T>
std::vector<T> randomValues(std::size_t count, double low, double high) {
  std::vector<T> values(count);
  for (T &value : values)
    value = T(between(low, high));
  return values;
}

#endif
