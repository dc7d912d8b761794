// A vector class with constructors and operators; nested structs passed to the
// kernel by value: sphere shading.
#include "gradcheck.h"

struct Vec3 {
  double x, y, z;
  Vec3() = default;
  __host__ __device__ Vec3(double x, double y, double z) : x(x), y(y), z(z) {}
  __device__ Vec3 operator+(const Vec3 &o) const {
    return Vec3(x + o.x, y + o.y, z + o.z);
  }
  __device__ Vec3 operator-(const Vec3 &o) const {
    return {x - o.x, y - o.y, z - o.z};
  }
  __device__ Vec3 &operator*=(double s) {
    x *= s;
    y *= s;
    z *= s;
    return *this;
  }
};
__device__ Vec3 operator*(double s, Vec3 v) { return v *= s; }
__device__ double dot(Vec3 a, Vec3 b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}
__device__ Vec3 unit(const Vec3 &v) { return (1 / sqrt(dot(v, v))) * v; }

struct Sphere {
  Vec3 centre;
  double radius;
  Vec3 albedo;
};

__global__ void shade(Sphere sphere, Vec3 light, Vec3 *image, int w, int h) {
  int px = blockIdx.x * blockDim.x + threadIdx.x,
      py = blockIdx.y * blockDim.y + threadIdx.y;
  if (px >= w || py >= h)
    return;

  Vec3 eye(0.5, 0.5, -2),
      dir = unit(Vec3((px + 0.5) / w - 0.5, (py + 0.5) / h - 0.5, 1.5));
  Vec3 oc = eye - sphere.centre, colour(0.1, 0.1, 0.2);
  double b = dot(oc, dir),
         disc = b * b - dot(oc, oc) + sphere.radius * sphere.radius;
  if (disc > 0.01) {
    Vec3 hit = eye + (-b - sqrt(disc)) * dir;
    colour = sphere.albedo;
    colour *=
        fmax(0.0, dot(unit(hit - sphere.centre), unit(light - hit))) + 0.1;
  }
  image[py * w + px] = colour;
}

int main() {
  const int w = 21, h = 18;
  dim3 block(8, 8), grid(3, 3);

  gradcheck::Case t("struct_operators");
  auto sphere = t.byValue<Sphere, double>("sphere", 0.5, 0.7);
  auto light = t.byValue<Vec3, double>("light", -3, -1);
  auto image = t.device<Vec3, double>("image", w * h);

  auto grad = GRADCHECK_GRADIENT(shade, "sphere, light, image");
  return t.check(
      [&] { shade<<<grid, block>>>(*sphere.val, *light.val, image.val, w, h); },
      [&] {
        grad.execute_kernel(grid, block, *sphere.val, *light.val, image.val, w,
                            h, sphere.adj, light.adj, image.adj);
      });
}
