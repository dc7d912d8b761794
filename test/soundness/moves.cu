// The accesses decide what memory holds, and bytes that are only moved carry
// their derivatives.
// RUN: %quickxx %s -o %t
// RUN: %run %t
#include "kernelcheck.h"

using gradcheck::Case;
constexpr int n = 32;

struct alignas(16) Particle {
  float x, y, z;
  int id;
};

__global__ void loadWhole(float *energy, const Particle *particles) {
  Particle p;
  *reinterpret_cast<int4 *>(&p) =
      reinterpret_cast<const int4 *>(particles)[threadIdx.x];
  energy[threadIdx.x] = p.x * p.y + p.z * float(p.id);
}

__global__ void storeWhole(Particle *particles, const float *x) {
  float v = x[threadIdx.x];
  Particle p = {v, v * v, sinf(v), 7};
  reinterpret_cast<int4 *>(particles)[threadIdx.x] =
      *reinterpret_cast<int4 *>(&p);
}

// The next tile waits in registers while this one is used.
template <class Vector>
__global__ void staged(double *y, const double *x, int tiles) {
  __shared__ Vector tile[n];
  Vector next = reinterpret_cast<const Vector *>(x)[threadIdx.x];
  double sum = x[threadIdx.x];
  for (int t = 1; t <= tiles; ++t) {
    tile[threadIdx.x] = next;
    __syncthreads();
    if (t < tiles)
      next = reinterpret_cast<const Vector *>(x)[t * n + threadIdx.x];
    const auto *values = reinterpret_cast<const double *>(tile);
    sum += values[2 * n - 1 - threadIdx.x] * values[threadIdx.x];
    __syncthreads();
  }
  y[threadIdx.x] = sum;
}

__global__ void asFloats(double *y, const double *x) {
  reinterpret_cast<float4 *>(y)[threadIdx.x] =
      reinterpret_cast<const float4 *>(x)[threadIdx.x ^ 1];
}

__global__ void pitched(float *y, const char *image, size_t pitch) {
  const auto *row = reinterpret_cast<const float *>(image + blockIdx.x * pitch);
  y[blockIdx.x * blockDim.x + threadIdx.x] =
      row[threadIdx.x] * row[threadIdx.x];
}

// Values and their indices share one array.
__global__ void largest(double *y, const double *x) {
  extern __shared__ double values[];
  int *places = reinterpret_cast<int *>(values + n);
  values[threadIdx.x] = x[threadIdx.x];
  places[threadIdx.x] = int(threadIdx.x);
  for (unsigned half = n / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half &&
        values[threadIdx.x + half] > values[threadIdx.x]) {
      values[threadIdx.x] = values[threadIdx.x + half];
      places[threadIdx.x] = places[threadIdx.x + half];
    }
  }
  if (threadIdx.x == 0)
    *y = values[0] * values[0] * (places[0] + 1);
}

void checkKernels() {
  Case loads("loadWhole"), stores("storeWhole");
  auto in = loads.device<Particle, float>("particles", n);
  auto out = stores.device<Particle, float>("particles", n);
  for (int i = 0; i < n; ++i) {
    loads.fix(in, i, &Particle::id, i);
    stores.fix(out, i, &Particle::id, 7);
  }
  CHECK_KERNEL(loads, loadWhole, "energy, particles", {1, n},
               loads.device<float>("energy", n), in);
  CHECK_KERNEL(stores, storeWhole, "particles, x", {1, n}, out,
               stores.device<float>("x", n));

  Case tiles("staged"), floats("asFloats");
  CHECK_KERNEL(tiles, staged<int4>, "y, x", {1, n},
               tiles.device<double>("y", n), tiles.device<double>("x", 6 * n),
               3);
  CHECK_KERNEL(floats, asFloats, "y, x", {1, n},
               floats.device<double>("y", 2 * n),
               floats.device<double>("x", 2 * n));

  Case t("pitched");
  auto y = t.device<float>("y", 16), x = t.device<float>("image", 32);
  auto g = clad::gradient(pitched, "y, image");
  t.check([&] { pitched<<<2, 8>>>(y.val, (char *)x.val, 64); },
          [&] {
            g.execute_kernel(2, 8, y.val, (char *)x.val, 64, y.adj,
                             (char *)x.adj);
          });
}

__global__ void square(double *y, const double *x) {
  y[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x];
}
template <class Word> __global__ void copy(Word *to, const Word *from) {
  to[threadIdx.x] = from[threadIdx.x];
}
__global__ void clear(int4 *to) { to[threadIdx.x] = {}; }
__global__ void takeSlots(int *list, int *count, const int *from) {
  list[atomicAdd(count, 1)] = from[threadIdx.x];
}

void pool(double *y, const double *x) {
  char *bytes = nullptr;
  cudaMalloc(&bytes, 2048);
  auto *a = (double *)bytes, *b = a + n, *c = b + n, *d = c + n;
  int *integers = (int *)(d + n);
  cudaMemset(integers, 0, 3 * n * sizeof(int));
  square<<<1, n>>>(a, x);
  copy<<<1, n / 2>>>((int4 *)b, (const int4 *)a);
  takeSlots<<<1, n>>>(integers + n, integers + 2 * n, integers);
  copy<<<1, 2 * n>>>((unsigned *)c, (const unsigned *)b);
  clear<<<1, 2>>>((int4 *)c);
  copy<<<1, 8 * n>>>((char *)d, (const char *)c);
  largest<<<1, n, n * 12>>>(y, d);
  square<<<1, n - 1>>>(y + 1, d);
  cudaFree(bytes);
}

struct Header {
  int count, flags;
};
struct Tensor {
  union {
    double *values;
    int *integers;
  };
};
__global__ void usePayload(double *y, const Header *header) {
  *y = header->count * *reinterpret_cast<const double *>(header + 1);
}

double packed(const double *x, int which) {
  size_t bytes = sizeof(Header) + sizeof(double);
  auto *host = (Header *)malloc(bytes);
  *host = {3, 0};
  *reinterpret_cast<double *>(host + 1) = *x;
  Header *device = nullptr;
  cudaMalloc(&device, bytes);
  cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);
  Tensor tensors[2];
  for (Tensor &t : tensors)
    cudaMalloc(&t.integers, sizeof(double));
  usePayload<<<1, 1>>>(tensors[which].values, device);
  square<<<1, 1>>>(tensors[1].values, tensors[which].values);
  double result = 0;
  cudaMemcpy(&result, tensors[1].values, sizeof result, cudaMemcpyDeviceToHost);
  for (Tensor &t : tensors)
    cudaFree(t.integers);
  cudaFree(device);
  free(host);
  return result;
}

__global__ void doubleAll(double *u, double *energy) {
  u[threadIdx.x] *= 1.5;
  if (threadIdx.x == 0)
    *energy = u[0] * u[0];
}

// The reverse of each step must see the update of the element that follows it.
double readBack(const double *x, int receiver, int steps) {
  std::vector<double> field(n);
  double *u = nullptr, *energy = nullptr, sum = 0;
  cudaMalloc(&u, n * sizeof(double));
  cudaMallocManaged(&energy, sizeof(double));
  cudaMemcpy(u, x, n * sizeof(double), cudaMemcpyHostToDevice);
  for (int step = 0; step < steps; ++step) {
    doubleAll<<<1, n>>>(u, energy);
    cudaMemcpy(field.data(), u, n * sizeof(double), cudaMemcpyDeviceToHost);
    sum += field[receiver] * field[receiver] + *energy;
  }
  cudaFree(energy);
  cudaFree(u);
  return sum;
}

void checkPrograms() {
  Case pools("pool");
  auto y = pools.device<double>("y", n), x = pools.device<double>("x", n);
  pools.check(
      [&] { pool(y.val, x.val); },
      [&] { clad::gradient(pool).execute(y.val, x.val, y.adj, x.adj); });

  Case headers("packed"), loops("readBack");
  auto p = headers.host<double>("x", 1), u = loops.host<double>("x", n);
  headers.check([&] { return packed(p.val, 0); },
                [&] { clad::gradient(packed, "x").execute(p.val, 0, p.adj); });
  loops.check(
      [&] { return readBack(u.val, 5, 3); },
      [&] { clad::gradient(readBack, "x").execute(u.val, 5, 3, u.adj); });
}

int main() {
  checkKernels();
  checkPrograms();
}
