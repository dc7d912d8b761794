// The operator `square` of stencil.cu, as an extension of PyTorch's by hand.
#include <ATen/ATen.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

__global__ void square(float *y, const float *x) {
  y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
}
__global__ void square_adjoint(float *d_x, const float *x, const float *d_y) {
  d_x[threadIdx.x] = 2 * x[threadIdx.x] * d_y[threadIdx.x];
}

static at::Tensor forward(const at::Tensor &x) {
  TORCH_CHECK(x.is_contiguous());
  c10::cuda::CUDAGuard guard(x.device());
  at::Tensor y = at::empty_like(x);
  square<<<1, x.numel(), 0, c10::cuda::getCurrentCUDAStream()>>>(
      y.data_ptr<float>(), x.data_ptr<float>());
  return y;
}

static at::Tensor backward(const at::Tensor &x, const at::Tensor &d_y) {
  c10::cuda::CUDAGuard guard(x.device());
  at::Tensor d_x = at::empty_like(x), seed = d_y.contiguous();
  square_adjoint<<<1, x.numel(), 0, c10::cuda::getCurrentCUDAStream()>>>(
      d_x.data_ptr<float>(), x.data_ptr<float>(), seed.data_ptr<float>());
  return d_x;
}

TORCH_LIBRARY(by_hand, library) {
  library.def("forward(Tensor x) -> Tensor");
  library.def("backward(Tensor x, Tensor d_y) -> Tensor");
}
TORCH_LIBRARY_IMPL(by_hand, CUDA, library) {
  library.impl("forward", forward);
  library.impl("backward", backward);
}
