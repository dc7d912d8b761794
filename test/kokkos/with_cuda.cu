// Parallel loops and launches in one function share one log.
// REQUIRES: kokkos
// RUN: %cladxx %kokkos_flags -O1 -Xarch_host -O0 %s -o %t
// RUN: %run %t

// A Kokkos without CUDA must not see the device's pass.
#ifndef CLAD_KOKKOS_HAS_CUDA
#pragma push_macro("__CUDA_ARCH__")
#undef __CUDA_ARCH__
#include <Kokkos_Core.hpp>
#pragma pop_macro("__CUDA_ARCH__")
#endif

#include "check.h"

constexpr int Size = 64;
constexpr std::size_t Bytes = Size * sizeof(double);

__global__ void bend(double *u, double rate) {
  u[threadIdx.x] += 0.05 * rate * sin(u[threadIdx.x]);
}

void smooth(Vector from, Vector to, double rate) {
  Kokkos::parallel_for(
      Size, KOKKOS_LAMBDA(int i) {
        to(i) = from(i) + 0.1 * rate * sin(from((i + 1) % Size) - from(i));
      });
}

double total(Vector u) {
  double sum = 0;
  Kokkos::parallel_reduce(
      Size, KOKKOS_LAMBDA(int i, double &s) { s += u(i) * u(i); }, sum);
  return sum;
}

// The Views may be on the host.
double copied(Vector x, double rate) {
  Vector next("next", Size);
  double *u = nullptr;
  cudaMalloc(&u, Bytes);
  for (int step = 0; step < 3; ++step) {
    smooth(x, next, rate);
    Kokkos::fence();
    cudaMemcpy(u, next.data(), Bytes, cudaMemcpyDefault);
    bend<<<1, Size>>>(u, rate);
    cudaMemcpy(x.data(), u, Bytes, cudaMemcpyDefault);
    cudaDeviceSynchronize();
  }
  cudaFree(u);
  return total(x);
}

// Both reach the same memory, through a View or through its pointer.
double shared(Vector x, double rate) {
  double *first = nullptr, *second = nullptr;
  cudaMallocManaged(&first, Bytes);
  cudaMallocManaged(&second, Bytes);
  const Vector u(first, Size), next(second, Size);
  Kokkos::deep_copy(u, x);
  for (int step = 0; step < 60; ++step) {
    smooth(u, next, rate);
    Kokkos::fence();
    bend<<<1, Size>>>(second, rate);
    cudaDeviceSynchronize();
    Kokkos::parallel_for(
        Size, KOKKOS_LAMBDA(int i) { first[i] = tanh(second[i]) + 0.3; });
  }
  double sum = total(u);
  cudaFree(first);
  cudaFree(second);
  return sum;
}

int main(int argc, char **argv) {
  Kokkos::ScopeGuard guard(argc, argv);
  CHECK_BOTH(copied, Size);
  clad::set_memory_budget(20 * Bytes);
  CHECK_BOTH(shared, Size);
  return failures;
}
