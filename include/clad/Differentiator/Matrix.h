//===- Matrix.h - A matrix that owns its numbers --------------------------===//

#ifndef CLAD_DIFFERENTIATOR_MATRIX_H
#define CLAD_DIFFERENTIATOR_MATRIX_H

#include "clad/Differentiator/Array.h"

namespace clad {

/// Its rows follow each other in memory.
template <class T> class matrix {
public:
  CUDA_HOST_DEVICE matrix() : matrix(0, 0) {}
  CUDA_HOST_DEVICE matrix(std::size_t rows, std::size_t cols,
                          const T &fill = T())
      : cells_(rows * cols, fill), rows_(rows), cols_(cols) {}

  CUDA_HOST_DEVICE std::size_t rows() const { return rows_; }
  CUDA_HOST_DEVICE std::size_t cols() const { return cols_; }
  CUDA_HOST_DEVICE T *data() { return cells_.ptr(); }
  CUDA_HOST_DEVICE const T *data() const { return cells_.ptr(); }
  CUDA_HOST_DEVICE T *begin() { return cells_.begin(); }
  CUDA_HOST_DEVICE const T *begin() const { return cells_.begin(); }
  CUDA_HOST_DEVICE T *end() { return cells_.end(); }
  CUDA_HOST_DEVICE const T *end() const { return cells_.end(); }

  CUDA_HOST_DEVICE array_ref<T> operator[](std::size_t row) {
    return cells_.slice(row * cols_, cols_);
  }
  CUDA_HOST_DEVICE array_ref<const T> operator[](std::size_t row) const {
    return cells_.slice(row * cols_, cols_);
  }
  CUDA_HOST_DEVICE T &operator()(std::size_t row, std::size_t col) {
    return (*this)[row][col];
  }
  CUDA_HOST_DEVICE const T &operator()(std::size_t row, std::size_t col) const {
    return (*this)[row][col];
  }

private:
  array<T> cells_;
  std::size_t rows_, cols_;
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_MATRIX_H
