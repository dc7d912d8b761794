// Adjoint of ode.cuh. Adds to d_x0, d_v0 and d_mu, clears d_x_end, does not
// write x_end. Checkpointing: the state goes to memory once per segment,
// interleaved across threads. The reverse sweep replays one segment into
// registers and then walks it backwards. The caller provides
// ode_workspace_bytes(steps, n) of device memory.
#pragma once

constexpr int kOdeSegment = 20;

inline size_t ode_workspace_bytes(int steps, int n) {
  return sizeof(double2) * (steps / kOdeSegment) * n;
}

__device__ inline double2 ode_step(double2 state, double m, double dt) {
  double x = state.x, v = state.y;
  v += dt * (m * (1.0 - x * x) * v - x);
  return make_double2(x + dt * v, v);
}

// Reverses `count` steps (at most one segment) that began at `state`.
__device__ __forceinline__ void ode_reverse_segment(double2 state, int count,
                                                    double m, double dt,
                                                    double &d_x, double &d_v,
                                                    double &d_m) {
  double2 saved[kOdeSegment];
#pragma unroll
  for (int s = 0; s < kOdeSegment; s++) {
    saved[s] = state;
    state = ode_step(state, m, dt);
  }
#pragma unroll
  for (int s = kOdeSegment - 1; s >= 0; s--) {
    if (s >= count)
      continue;
    double x = saved[s].x, v = saved[s].y;
    d_v += dt * d_x;
    double d_force = dt * d_v;
    double d_damping = d_force * (1.0 - x * x);
    d_m += d_damping * v;
    d_x -= d_force * (2.0 * m * x * v + 1.0);
    d_v += d_damping * m;
  }
}

__global__ void
ode_adjoint(const double *__restrict__ x0, const double *__restrict__ v0,
            const double *__restrict__ mu, double dt, int steps, int n,
            double *__restrict__ d_x_end, double *__restrict__ d_x0,
            double *__restrict__ d_v0, double *__restrict__ d_mu,
            double2 *__restrict__ checkpoints) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n)
    return;
  double2 state = make_double2(x0[i], v0[i]);
  double m = mu[i];
  int segments = steps / kOdeSegment, rest = steps % kOdeSegment;
  for (int k = 0; k < segments; k++) {
    checkpoints[size_t(k) * n + i] = state;
#pragma unroll
    for (int s = 0; s < kOdeSegment; s++)
      state = ode_step(state, m, dt);
  }
  double d_x = d_x_end[i], d_v = 0.0, d_m = 0.0;
  if (rest > 0)
    ode_reverse_segment(state, rest, m, dt, d_x, d_v, d_m);
  if (segments > 0)
    state = checkpoints[size_t(segments - 1) * n + i];
  for (int k = segments - 1; k >= 0; k--) {
    // Fetched one segment ahead.
    double2 earlier = checkpoints[size_t(max(k - 1, 0)) * n + i];
    ode_reverse_segment(state, kOdeSegment, m, dt, d_x, d_v, d_m);
    state = earlier;
  }
  d_x_end[i] = 0.0;
  d_x0[i] += d_x;
  d_v0[i] += d_v;
  d_mu[i] += d_m;
}

inline void ode_by_hand(const double *x0, const double *v0, const double *mu,
                        double dt, int steps, int n, double *d_x_end,
                        double *d_x0, double *d_v0, double *d_mu,
                        void *workspace) {
  ode_adjoint<<<(n + 127) / 128, 128>>>(x0, v0, mu, dt, steps, n, d_x_end, d_x0,
                                        d_v0, d_mu,
                                        static_cast<double2 *>(workspace));
}
