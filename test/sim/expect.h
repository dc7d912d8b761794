// Checks that work in host and device code, for the simulator's own tests.
#ifndef CLAD_TEST_SIM_EXPECT_H
#define CLAD_TEST_SIM_EXPECT_H

#include <cstdio>
#include <cstdlib>

__host__ __device__ inline void expect(bool holds, const char *text, int line) {
  if (holds)
    return;
  printf("line %d: expected %s\n", line, text);
#ifdef __CUDA_ARCH__
  __trap();
#else
  std::exit(1);
#endif
}

#define EXPECT(...) expect((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define OK(...) EXPECT((__VA_ARGS__) == cudaSuccess)
#define RUN(kernel, grid, block, ...)                                          \
  do {                                                                         \
    kernel<<<grid, block>>>(__VA_ARGS__);                                      \
    OK(cudaGetLastError());                                                    \
    expect(cudaDeviceSynchronize() == cudaSuccess, #kernel, __LINE__);         \
  } while (false)

/// Hides a value from the optimiser, so that the instruction under test runs.
template <class T> __device__ T opaque(T value) {
  asm volatile("" : : "l"(&value) : "memory");
  return value;
}

template <class T> T *zeroed(size_t count) {
  T *pointer = nullptr;
  OK(cudaMallocManaged(&pointer, count * sizeof(T)));
  for (size_t i = 0; i < count; ++i)
    pointer[i] = T();
  return pointer;
}

#endif // CLAD_TEST_SIM_EXPECT_H
