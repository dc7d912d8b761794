// A kernel, and the C functions through which Python launches it and its
// gradient. Clang reads this file to export the gradient; nvcc compiles it.

constexpr int kThreads = 128;

// A block scales a row to a mean square of 1, and then by the weights. PyTorch
// carves its tensors from one allocation, so only __restrict__ can tell the
// gradient's launcher that they are apart.
template <class T>
__global__ void rms_norm(T *__restrict__ y, const T *__restrict__ x,
                         const T *__restrict__ weight, int columns) {
  __shared__ T sums[kThreads];
  size_t start = size_t(blockIdx.x) * columns;
  int lane = threadIdx.x;
  T sum = 0;
  for (int j = lane; j < columns; j += kThreads)
    sum += x[start + j] * x[start + j];
  sums[lane] = sum;
  __syncthreads();
  for (int half = kThreads / 2; half > 0; half /= 2) {
    if (lane < half)
      sums[lane] += sums[lane + half];
    __syncthreads();
  }
  T scale = rsqrt(sums[0] / T(columns) + T(1e-6));
  for (int j = lane; j < columns; j += kThreads)
    y[start + j] = x[start + j] * scale * weight[j];
}

#ifdef __CLAD__
#include "clad/Differentiator/Differentiator.h"

// PyTorch has run the kernel already, so the gradient need not write y again.
void requests() {
  clad::gradient<clad::opts::adjoint_only>(rms_norm<float>, "y, x, weight");
  clad::gradient<clad::opts::adjoint_only>(rms_norm<double>, "y, x, weight");
}
#else
#define CLAD_EXPORT_NO_DECLARATIONS
#include "rms_norm_derivatives.cu"

#define BIND(T)                                                                \
  extern "C" int forward_##T(int rows, int columns, cudaStream_t stream, T *y, \
                             const T *x, const T *weight) {                    \
    rms_norm<<<rows, kThreads, 0, stream>>>(y, x, weight, columns);            \
    return cudaGetLastError();                                                 \
  }                                                                            \
  extern "C" int backward_##T(int rows, int columns, cudaStream_t stream,      \
                              T *y, const T *x, const T *weight, T *d_y,       \
                              T *d_x, T *d_weight) {                           \
    return rms_norm_##T##_grad_0_1_2_adjoint_only(                             \
        rows, kThreads, 0, stream, y, x, weight, columns, d_y, d_x, d_weight); \
  }
BIND(float)
BIND(double)
#endif
