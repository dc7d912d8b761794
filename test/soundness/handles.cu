// Memory that a kernel reads through an integer must be constant, unless that
// is a texture.
//
// RUN: %quickxx %s -o %t
// RUN: %run %t 2>&1 | FileCheck %s
// RUN: %if gpu %{ %run %t textures %}
// CHECK: no gradient: kernel 'lookUp{{.*}} through a texture or an integer
// CHECK: no derivative: kernel 'lookUp{{.*}} through a texture
#include "kernelcheck.h"
using namespace gradcheck;

using Handle = unsigned long long;

__global__ void square(float *work, const float *x) { *work = *x * *x; }
__global__ void fill(float *work, float value) { *work = value; }
template <bool IsTexture>
__global__ void lookUp(float *y, const float *x, Handle table) {
  *y += *x * (IsTexture ? tex1Dfetch<float>(table, 0)
                        : *reinterpret_cast<const float *>(table));
}

template <bool IsTexture>
void varied(float *y, const float *x, float *work, Handle table) {
  square<<<1, 1>>>(work, x);
  lookUp<IsTexture><<<1, 1>>>(y, x, table);
}
template <bool IsTexture>
void constant(float *y, const float *x, float *work, Handle table) {
  for (float value : {3.0F, 4.0F}) {
    fill<<<1, 1>>>(work, value);
    lookUp<IsTexture><<<1, 1>>>(y, x, table);
  }
}

template <bool IsTexture> void check(float *work, Handle table) {
  Cells<float> x{2}, y{0}, d_x{0}, d_y{1};
  auto statusOf = [&](auto derivative) {
    return derivative
        .evaluate(y.get(), x.get(), work, table, d_y.get(), d_x.get())
        .status;
  };
  require(statusOf(clad::gradient(constant<IsTexture>, "y, x")) == 0,
          "constants were refused");
  d_x.expect("constants that change", {7});
  if constexpr (IsTexture) {
    Cells<float> slope{0}, one{1}, tangent{0};
    clad::gradient(varied<true>, "y, x")
        .execute(y.get(), x.get(), work, table, d_y.get(), slope.get());
    slope.expect("through a texture", {12});
    clad::jacobian_vector_product(varied<true>, "y, x")
        .execute(y.get(), x.get(), work, table, tangent.get(), one.get());
    tangent.expect("forwards through a texture", {12});
    return;
  }
  require(statusOf(clad::gradient(varied<IsTexture>, "y, x")) != 0 &&
              statusOf(clad::jacobian_vector_product(varied<IsTexture>,
                                                     "y, x")) != 0,
          "a derivative was lost");
}

int main(int argc, char **) {
  Cells<float> work{0};
  check<false>(work.get(), reinterpret_cast<Handle>(work.get()));
  if (argc == 1)
    return 0;
  cudaResourceDesc source = {cudaResourceTypeLinear, {}};
  source.res.linear = {work.get(), cudaCreateChannelDesc<float>(),
                       sizeof(float)};
  cudaTextureDesc sampling = {};
  cudaTextureObject_t texture = 0;
  require(cudaCreateTextureObject(&texture, &source, &sampling, nullptr));
  check<true>(work.get(), texture);
}
