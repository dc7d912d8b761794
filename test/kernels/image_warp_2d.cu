// 2D grid, bilinear sampling at data-dependent addresses, __restrict__ and
// __ldg.
#include "gradcheck.h"

__device__ __forceinline__ double texel(const double *__restrict__ img, int x,
                                        int y, int w, int h) {
  x = min(max(x, 0), w - 1);
  y = min(max(y, 0), h - 1);
  return __ldg(&img[y * w + x]);
}

__global__ void warp_image(const double *__restrict__ img,
                           const double *__restrict__ flow,
                           double *__restrict__ out, int w, int h) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= w || y >= h)
    return;

  int p = y * w + x;
  double sx = x + __ldg(flow + 2 * p), sy = y + __ldg(flow + 2 * p + 1);
  int x0 = (int)floor(sx), y0 = (int)floor(sy);
  double fx = sx - x0, fy = sy - y0;
  double top =
      (1 - fx) * texel(img, x0, y0, w, h) + fx * texel(img, x0 + 1, y0, w, h);
  double bottom = (1 - fx) * texel(img, x0, y0 + 1, w, h) +
                  fx * texel(img, x0 + 1, y0 + 1, w, h);
  out[p] = top + fy * (bottom - top);
}

int main() {
  const int w = 37, h = 19;
  dim3 block(16, 8), grid((w + 15) / 16, (h + 7) / 8);

  gradcheck::Case t("image_warp_2d");
  auto img = t.device<double>("img", w * h, 0, 1);
  auto flow = t.device<double>("flow", 2 * w * h, -3, 3);
  auto out = t.device<double>("out", w * h);

  auto grad = GRADCHECK_GRADIENT(warp_image, "img, flow, out");
  return t.check(
      [&] { warp_image<<<grid, block>>>(img.val, flow.val, out.val, w, h); },
      [&] {
        grad.execute_kernel(grid, block, img.val, flow.val, out.val, w, h,
                            img.adj, flow.adj, out.adj);
      });
}
