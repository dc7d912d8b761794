// Kernel template with type, functor and integer parameters; the functor is
// passed by value and has an adjoint.
#include "gradcheck.h"

namespace nn {

template <typename T> struct Swish {
  T beta;
  __host__ __device__ T operator()(T x) const {
    return x / (T(1) + exp(-beta * x));
  }
};

template <typename T, typename Activation, int ItemsPerThread, bool Residual>
__global__ void __launch_bounds__(64)
    bias_activation(const T *x, const T *bias, Activation act, T *y, int n,
                    int channels) {
  int first = blockIdx.x * blockDim.x * ItemsPerThread + threadIdx.x;
#pragma unroll
  for (int k = 0; k < ItemsPerThread; ++k) {
    int i = first + k * blockDim.x;
    if (i < n) {
      T v = act(x[i] + bias[i % channels]);
      if constexpr (Residual)
        v += x[i];
      y[i] = v;
    }
  }
}

} // namespace nn

int main() {
  using Act = nn::Swish<double>;
  const int n = 901, channels = 17;
  dim3 block(64), grid((n + 255) / 256);

  gradcheck::Case t("template_functor");
  auto x = t.device<double>("x", n, -2, 2);
  auto bias = t.device<double>("bias", channels);
  auto act = t.byValue<Act, double>("act", 1, 2);
  auto y = t.device<double>("y", n);

  auto grad = GRADCHECK_GRADIENT(nn::bias_activation<double, Act, 4, true>,
                                 "x, bias, act, y");
  return t.check(
      [&] {
        nn::bias_activation<double, Act, 4, true>
            <<<grid, block>>>(x.val, bias.val, *act.val, y.val, n, channels);
      },
      [&] {
        grad.execute_kernel(grid, block, x.val, bias.val, *act.val, y.val, n,
                            channels, x.adj, bias.adj, act.adj, y.adj);
      });
}
