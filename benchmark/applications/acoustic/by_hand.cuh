// The adjoint-state method, with one level of checkpoints. The adjoint field is
// kept times sponge * speed, which makes its update the primal's own.
#pragma once

#include "waves.cuh"

#include <algorithm>

namespace acoustic {

// The primal's step, into a third field.
__global__ void propagate_to(float *next, const float *last,
                             const float *__restrict__ u,
                             const float *__restrict__ speed,
                             const float *__restrict__ sponge, int n) {
  if (int i = 0; find_cell(n, i))
    next[i] = sponge[i] *
              (2 * u[i] - sponge[i] * last[i] + speed[i] * laplacian(u + i, n));
}

// Adds a step's term to d_speed, and takes the adjoint field one step back.
__global__ void propagate_back(float *__restrict__ other,
                               const float *__restrict__ w,
                               const float *__restrict__ u,
                               const float *__restrict__ speed,
                               const float *__restrict__ sponge,
                               float *__restrict__ d_speed, int n) {
  if (int i = 0; find_cell(n, i)) {
    d_speed[i] += w[i] / speed[i] * laplacian(u + i, n);
    other[i] = sponge[i] * (2 * w[i] - sponge[i] * other[i] +
                            speed[i] * laplacian(w + i, n));
  }
}

__global__ void record_back(float *w, float *d_trace, const float *speed,
                            const float *sponge, const int *places,
                            int receivers) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= receivers)
    return;
  atomicAdd(&w[places[r]], d_trace[r] * sponge[places[r]] * speed[places[r]]);
  d_trace[r] = 0;
}

class AdjointByHand {
public:
  // The checkpoints, one segment and the adjoint fields.
  static int fields(int steps, int segment) {
    return 2 * ((steps - 1) / segment) + segment + 4;
  }

  AdjointByHand(const Survey &survey, int segment, float *room)
      : s_(survey), segment_(segment), room_(room) {
    cudaMemset(room, 0, fields(s_.steps, segment) * bytes());
  }

  void run(float *traces, const float *speed, float *d_traces,
           float *d_speed) const {
    const int blocks = (s_.receivers + 255) / 256,
              last = (s_.steps - 1) / segment_ * segment_;
    float *w = field(segment_ + 2), *other = field(segment_ + 3);
    cudaMemsetAsync(w, 0, 2 * bytes());
    for (int first = 0; first <= last; first += segment_) {
      if (first > 0)
        cudaMemcpyAsync(field(0), field(segment_), 2 * bytes(),
                        cudaMemcpyDefault);
      else
        cudaMemsetAsync(field(0), 0, 2 * bytes());
      if (first < last)
        cudaMemcpyAsync(checkpoint(first), field(0), 2 * bytes(),
                        cudaMemcpyDefault);
      advance(first, speed, traces);
    }
    for (int first = last; first >= 0; first -= segment_) {
      if (first < last) {
        cudaMemcpyAsync(field(0), checkpoint(first), 2 * bytes(),
                        cudaMemcpyDefault);
        advance(first, speed, nullptr);
      }
      for (int step = std::min(first + segment_, s_.steps); step-- > first;
           std::swap(w, other)) {
        record_back<<<blocks, 256>>>(w, d_traces + size_t(step) * s_.receivers,
                                     speed, s_.sponge, s_.places, s_.receivers);
        propagate_back<<<s_.grid(), Survey::block()>>>(
            other, w, field(step - first + 1), speed, s_.sponge, d_speed, s_.n);
      }
    }
  }

private:
  size_t bytes() const { return s_.cells() * sizeof(float); }
  float *field(int number) const { return room_ + number * s_.cells(); }
  float *checkpoint(int step) const {
    return field(segment_ + 4 + 2 * (step / segment_));
  }

  // Fills the fields of a segment from its first two.
  void advance(int first, const float *speed, float *traces) const {
    for (int k = 0; k < segment_ && first + k < s_.steps; ++k) {
      propagate_to<<<s_.grid(), Survey::block()>>>(
          field(k + 2), field(k), field(k + 1), speed, s_.sponge, s_.n);
      inject<<<1, 1>>>(field(k + 2), s_.source, wavelet(first + k));
      if (traces)
        record<<<(s_.receivers + 255) / 256, 256>>>(
            traces + size_t(first + k) * s_.receivers, field(k + 2), s_.places,
            s_.receivers);
    }
  }

  Survey s_;
  int segment_;
  float *room_;
};

} // namespace acoustic
