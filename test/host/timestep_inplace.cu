// In-place leapfrog steps on the caller's device buffers, every call wrapped in
// a CUDA_CHECK macro.
#include "gradcheck.h"

#define CUDA_CHECK(call)                                                       \
  do {                                                                         \
    cudaError_t status = (call);                                               \
    if (status != cudaSuccess) {                                               \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__,                       \
              cudaGetErrorString(status));                                     \
      exit(EXIT_FAILURE);                                                      \
    }                                                                          \
  } while (0)

__global__ void kick(const double *angle, double *omega, double gravity,
                     double dt, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    omega[i] -=
        dt * (gravity * sin(angle[i]) + 0.1 * omega[i] * omega[i] * omega[i]);
}

__global__ void drift(double *angle, const double *omega, double dt, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    angle[i] += dt * omega[i];
}

double swing(double *angle, double *omega, double gravity, double duration,
             int n, int steps) {
  const int threads = 64, blocks = (n + threads - 1) / threads;
  double dt = duration / steps;
  for (int s = 0; s < steps; ++s) {
    kick<<<blocks, threads>>>(angle, omega, gravity, s == 0 ? dt / 2 : dt, n);
    CUDA_CHECK(cudaGetLastError());
    drift<<<blocks, threads>>>(angle, omega, dt, n);
    CUDA_CHECK(cudaGetLastError());
  }
  CUDA_CHECK(cudaDeviceSynchronize());
  double last;
  CUDA_CHECK(
      cudaMemcpy(&last, angle + n - 1, sizeof(double), cudaMemcpyDeviceToHost));
  return last * last;
}

int main() {
  const int n = 141, steps = 5;
  gradcheck::Case t("timestep_inplace");
  auto angle = t.device<double>("angle", n, -2, 2);
  auto omega = t.device<double>("omega", n);
  auto gravity = t.host<double>("gravity", 1, 2, 3);
  auto duration = t.host<double>("duration", 1, 0.8, 1.2);

  auto grad = GRADCHECK_GRADIENT(swing, "angle, omega, gravity, duration");
  return t.check(
      [&] {
        return swing(angle.val, omega.val, *gravity.val, *duration.val, n,
                     steps);
      },
      [&] {
        grad.execute(angle.val, omega.val, *gravity.val, *duration.val, n,
                     steps, angle.adj, omega.adj, gravity.adj, duration.adj);
      });
}
