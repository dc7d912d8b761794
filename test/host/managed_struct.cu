// A struct in managed memory, made by its own operator new, holds pointers to
// managed and device arrays. The particles mix doubles with integers.
//
// RUN: %sim --no-concurrent-managed-access %t.tuned
#include "gradcheck.h"

struct Managed {
  void *operator new(size_t bytes) {
    void *memory;
    cudaMallocManaged(&memory, bytes);
    return memory;
  }
  void operator delete(void *memory) { cudaFree(memory); }
};

struct Particle {
  int species;
  double x, v;
  bool isPinned;
};

struct Chain : Managed {
  int count;
  Particle *particles;
  double *force;
  double stiffness[2];
  double work;
};

__global__ void computeForces(Chain *chain) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= chain->count)
    return;
  const Particle &self = chain->particles[i];
  const Particle &next = chain->particles[(i + 1) % chain->count];
  chain->force[i] = chain->stiffness[self.species] * sin(next.x - self.x);
}

__global__ void move(Chain *chain, double dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= chain->count || chain->particles[i].isPinned)
    return;
  Particle p = chain->particles[i];
  p.v += dt * chain->force[i];
  p.x += dt * p.v;
  chain->particles[i] = p;
  atomicAdd(&chain->work, dt * p.v * chain->force[i]);
}

double relax(const double *positions, const double *stiffness, int n) {
  Chain *chain = new Chain;
  chain->count = n;
  chain->work = 0;
  memcpy(chain->stiffness, stiffness, sizeof chain->stiffness);
  cudaMallocManaged(&chain->particles, n * sizeof(Particle));
  cudaMalloc(&chain->force, n * sizeof(double));
  for (int i = 0; i < n; ++i)
    chain->particles[i] = {i % 2, positions[i], 0, i % 5 == 2};

  for (int step = 0; step < 3; ++step) {
    computeForces<<<(n + 7) / 8, 8>>>(chain);
    move<<<(n + 7) / 8, 8>>>(chain, 0.3);
    cudaDeviceSynchronize();
    chain->stiffness[0] /= 1 + 0.1 * chain->work;
  }

  double result = chain->work + chain->particles[n - 1].x;
  cudaFree(chain->particles);
  cudaFree(chain->force);
  delete chain;
  return result;
}

int main() {
  const int n = 14;
  gradcheck::Case t("managed_struct");
  auto positions = t.host<double>("positions", n);
  auto stiffness = t.host<double>("stiffness", 2, 1, 2);

  auto grad = GRADCHECK_GRADIENT(relax, "positions, stiffness");
  return t.check([&] { return relax(positions.val, stiffness.val, n); },
                 [&] {
                   grad.execute(positions.val, stiffness.val, n, positions.adj,
                                stiffness.adj);
                 });
}
