#ifndef HEAT_SINK_VECTORS_H
#define HEAT_SINK_VECTORS_H

#include <cuda_runtime.h>

constexpr int kThreads = 128;
inline int blocks_for(int n) { return (n + kThreads - 1) / kThreads; }

class DeviceVector {
public:
  explicit DeviceVector(int n) {
    cudaMalloc(&data_, n * sizeof(double));
    cudaMemset(data_, 0, n * sizeof(double));
  }
  DeviceVector(const DeviceVector &) = delete;
  ~DeviceVector() { cudaFree(data_); }
  operator double *() const { return data_; }

private:
  double *data_ = nullptr;
};

/// y = a x + b y + c
void combine(double *y, double a, const double *x, double b, double c, int n);
double dot(const double *x, const double *y, int n);

#endif // HEAT_SINK_VECTORS_H
