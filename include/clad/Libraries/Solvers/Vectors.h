//===- Vectors.h - The vectors of a marked solve ----------------*- C++ -*-===//
//
// They are in the device's memory or in the host's, wherever the solution is.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_LIBRARIES_SOLVERS_VECTORS_H
#define CLAD_LIBRARIES_SOLVERS_VECTORS_H
#pragma clang system_header

#include "clad/Differentiator/Effects.h"
#include "clad/Libraries/Intrinsics.h"

#ifdef __CUDA__
#include "clad/Libraries/Linear/Elements.cuh"
#endif

#include <cmath>
#include <cstdlib>

namespace clad::detail::untraced {

inline bool is_on_device([[maybe_unused]] const void *vector) {
#ifdef __CUDA__
  cudaPointerAttributes attributes = {};
  cudaPointerGetAttributes(&attributes, vector);
  return attributes.type == cudaMemoryTypeDevice ||
         attributes.type == cudaMemoryTypeManaged;
#else
  return false;
#endif
}

} // namespace clad::detail::untraced

namespace clad::solvers {

/// It starts as zeros.
template <class T> class vector {
public:
  vector(std::size_t n, bool is_on_device) : is_on_device_(is_on_device) {
#ifdef __CUDA__
    if (is_on_device) {
      if (cudaMalloc(&data_, n * sizeof(T)) == cudaSuccess)
        cudaMemset(data_, 0, n * sizeof(T));
      cudaStreamSynchronize(nullptr);
      return;
    }
#endif
    data_ = static_cast<T *>(std::calloc(n, sizeof(T)));
  }
  vector(const vector &) = delete;
  vector &operator=(const vector &) = delete;
  ~vector() {
#ifdef __CUDA__
    if (is_on_device_) {
      cudaFree(data_);
      return;
    }
#endif
    std::free(data_);
  }

  T *get() const { return data_; }

private:
  T *data_ = nullptr;
  bool is_on_device_;
};

/// For rules. Each operation waits for its result.
template <class T> struct space {
  std::size_t n;
  bool is_on_device;

  vector<T> zeros() const { return {n, is_on_device}; }

  /// U = factor U + weight V. A null vector is 0.
  void combine(T factor, T *u, T weight = 0, const T *v = nullptr) const {
    weight = v ? weight : 0;
    if (!u)
      return;
#ifdef __CUDA__
    if (is_on_device) {
      detail::linear::elementwise<T> work = {nullptr};
      work.require(cudaDeviceSynchronize());
      work.scale(factor, u, places(), weight, {v, places()});
      return work.require(cudaStreamSynchronize(nullptr));
    }
#endif
    for (std::size_t i = 0; i < n; ++i)
      u[i] =
          (factor == 0 ? 0 : factor * u[i]) + (weight == 0 ? 0 : weight * v[i]);
  }

  double norm(const T *u) const {
    double squares = 0;
#ifdef __CUDA__
    if (u && is_on_device) {
      detail::linear::elementwise<T> work = {nullptr};
      work.require(cudaDeviceSynchronize());
      return std::sqrt(work.inner({u, places()}, {u, places()}));
    }
#endif
    for (std::size_t i = 0; u && i < n; ++i)
      squares += double{u[i]} * u[i];
    return std::sqrt(squares);
  }

#ifdef __CUDA__
  detail::linear::layout places() const { return detail::linear::column(n, 1); }
#endif
};

} // namespace clad::solvers

#endif // CLAD_LIBRARIES_SOLVERS_VECTORS_H
