// What the checks of random kernels and of random host programs share.
#ifndef RANDOM_CHECKS_H
#define RANDOM_CHECKS_H

#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <string>

struct Failure {
  std::string what;
  bool spoilsContext = false;
};

template <class... A> std::string format(const char *text, A... args) {
  char line[256];
  std::snprintf(line, sizeof line, text, args...);
  return line;
}

inline void require(cudaError_t status, const std::string &what = "setup") {
  if (status != cudaSuccess)
    throw Failure{what + ": " + cudaGetErrorString(status), true};
}

inline bool isListed(const std::string &spec, const char *name) {
  return (" " + spec + ",").find(format(" %s,", name)) != std::string::npos;
}

// Unlike the standard distributions, these are the same in every library.
class Random {
public:
  explicit Random(unsigned seed) : engine_(seed) {}

  size_t below(size_t limit) { return engine_() % limit; }
  double uniform() { return (engine_() >> 11) * 0x1p-52 - 1; }
  double awayFromZero() {
    double r = uniform() / 2;
    return r + std::copysign(0.5, r);
  }
  template <class Range> void shuffle(Range &range) {
    for (size_t i = 1; i < range.size(); ++i)
      std::swap(range[i], range[below(i + 1)]);
  }

private:
  std::mt19937_64 engine_;
};

// Calls `check` for each seed among the arguments, and prints a verdict for
// each. `check` throws a Failure, or returns remarks for run.py to count.
template <class Check> int checkSeeds(int argc, char **argv, Check check) {
  int status = 0;
  for (int i = 1; i < argc; ++i) {
    try {
      std::string remarks = check(std::stoul(argv[i]));
      std::printf("PASS %s %s\n", argv[i], remarks.c_str());
    } catch (const Failure &failure) {
      std::printf("FAIL %s %s\n", argv[i], failure.what.c_str());
      status = 1;
      if (failure.spoilsContext)
        break;
    }
    // The simulator may end the process during the next check.
    std::fflush(stdout);
  }
  return status;
}

#endif
