// By their contents, in each mode. The hardware has 8 bits for a weight, so the
// slopes by coordinates are compared with those of a ramp.
//
// RUN: %cladxx -O2 -Xarch_host -O0 %s -o %t
// RUN: %if gpu %{ %run %t %}
#include "programcheck.h"

cudaTextureObject_t textureOver(cudaResourceDesc resource,
                                cudaTextureAddressMode mode,
                                bool isNormalised) {
  cudaTextureDesc how = {};
  how.filterMode = resource.resType == cudaResourceTypeLinear
                       ? cudaFilterModePoint
                       : cudaFilterModeLinear;
  how.addressMode[0] = how.addressMode[1] = how.addressMode[2] = mode;
  how.normalizedCoords = isNormalised;
  how.borderColor[0] = 0.25F;
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &how, nullptr);
  return texture;
}

cudaArray_t arrayOf(float *values, int width, int height) {
  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, width, height);
  size_t row = width * sizeof(float);
  cudaMemcpy2DToArray(array, 0, 0, values, row, row, height, cudaMemcpyDefault);
  return array;
}

__global__ void sample(cudaTextureObject_t texture, float scale, float *y) {
  int i = threadIdx.x;
  float v = tex2D<float>(texture, scale * (0.375F * i - 2),
                         scale * (5.5F - 0.25F * i));
  y[i] = v * v;
}

template <cudaTextureAddressMode Mode, bool IsNormalised>
void plane(float *x, float *y) {
  cudaResourceDesc resource = {};
  resource.res.array.array = arrayOf(x, 4, 4);
  cudaTextureObject_t texture = textureOver(resource, Mode, IsNormalised);
  sample<<<1, 32>>>(texture, IsNormalised ? 0.25F : 1, y);
  cudaDestroyTextureObject(texture);
  cudaFreeArray(resource.res.array.array);
}

__global__ void pairs(cudaTextureObject_t texture, float *y) {
  float2 v = tex1Dfetch<float2>(texture, threadIdx.x % 11);
  y[threadIdx.x] += v.x * v.y;
}

void linear(float *x, float *y) {
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {x, cudaCreateChannelDesc<float2>(),
                         32 * sizeof(float)};
  cudaTextureObject_t texture =
      textureOver(resource, cudaAddressModeClamp, false);
  pairs<<<1, 32>>>(texture, y);
  cudaDestroyTextureObject(texture);
}

__global__ void probe(cudaTextureObject_t texture, const float *at,
                      float *value) {
  *value = tex2D<float>(texture, at[0], at[1]);
}
void probeFromHost(cudaTextureObject_t texture, const float *at, float *value) {
  probe<<<1, 1>>>(texture, at, value);
}

bool hasSlopesOfRamp(bool isNormalised, bool isFromHost) {
  float ramp[4 * 8], *m;
  for (int i = 0; i < 4 * 8; ++i)
    ramp[i] = 2 * (i % 8) - 3 * (i / 8); // NOLINT(bugprone-integer-division)
  cudaResourceDesc resource = {};
  resource.res.array.array = arrayOf(ramp, 8, 4);
  cudaTextureObject_t texture =
      textureOver(resource, cudaAddressModeClamp, isNormalised);
  float width = isNormalised ? 8 : 1, height = isNormalised ? 4 : 1;
  cudaMallocManaged(&m, 6 * sizeof(float));
  m[0] = 3.3F / width, m[1] = 1.8F / height, m[3] = m[4] = 0, m[5] = 1;
  if (isFromHost)
    clad::gradient(probeFromHost, "at, value")
        .execute(texture, m, m + 2, m + 3, m + 5);
  else
    clad::gradient(probe, "at, value")
        .execute_kernel(1, 1, texture, m, m + 2, m + 3, m + 5);
  cudaDeviceSynchronize();
  std::printf("slopes %g and %g\n", m[3], m[4]);
  return std::fabs(m[3] / width - 2) < 1e-4 &&
         std::fabs(m[4] / height + 3) < 1e-4;
}

int main() {
  CHECK_PROGRAM(32, plane<cudaAddressModeClamp, false>);
  CHECK_PROGRAM(32, plane<cudaAddressModeBorder, false>);
  CHECK_PROGRAM(32, plane<cudaAddressModeWrap, true>);
  CHECK_PROGRAM(32, plane<cudaAddressModeMirror, true>);
  CHECK_PROGRAM(32, linear);
  for (int form = 0; form < 4; ++form)
    if (!hasSlopesOfRamp(form & 1, form & 2))
      return 1;
}
