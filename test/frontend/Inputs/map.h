// Checks a kernel of the form (const T *x, T *y) on two blocks, each with its
// own cells: the values against the plain launch, and the gradient against
// central differences.
#ifndef MAP_H
#define MAP_H

#include "kernelcheck.h"

#define CHECK_MAP(T, kernel, ...)                                              \
  {                                                                            \
    dim3 block(__VA_ARGS__);                                                   \
    size_t cells = 2 * block.x * block.y;                                      \
    gradcheck::Case t(#kernel);                                                \
    auto x = t.device<T>("x", cells), y = t.device<T>("y", cells);             \
    gradcheck::checkKernel(t, kernel, clad::gradient(kernel), {2, block}, x,   \
                           y);                                                 \
  }

__device__ inline int cell() {
  return (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

#endif // MAP_H
