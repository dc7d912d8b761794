// A non-copyable RAII buffer class and std::vector, as an argument and as a
// value returned by a method.
#include "gradcheck.h"

template <class T> class DeviceBuffer {
public:
  explicit DeviceBuffer(size_t n) : size_(n) {
    cudaMalloc(&data_, n * sizeof(T));
  }
  explicit DeviceBuffer(const std::vector<T> &host)
      : DeviceBuffer(host.size()) {
    cudaMemcpy(data_, host.data(), size_ * sizeof(T), cudaMemcpyHostToDevice);
  }
  DeviceBuffer(const DeviceBuffer &) = delete;
  DeviceBuffer &operator=(const DeviceBuffer &) = delete;
  ~DeviceBuffer() { cudaFree(data_); }

  T *data() { return data_; }
  std::vector<T> download() const {
    std::vector<T> host(size_);
    cudaMemcpy(host.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost);
    return host;
  }

private:
  T *data_ = nullptr;
  size_t size_;
};

__global__ void rosenbrock_terms(const double *x, double *terms, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    terms[i] = 10 * (x[i + 1] - x[i] * x[i]) * (x[i + 1] - x[i] * x[i]) +
               (1 - x[i]) * (1 - x[i]);
}

double rosenbrock(const std::vector<double> &x) {
  int count = x.size() - 1;
  DeviceBuffer<double> input(x), terms(count);
  rosenbrock_terms<<<(count + 63) / 64, 64>>>(input.data(), terms.data(),
                                              count);
  double sum = 0;
  for (double term : terms.download())
    sum += term;
  return sum;
}

int main() {
  const int n = 160;
  gradcheck::Case t("raii_buffer");
  std::vector<double> x(n), d_x(n);
  t.adopt(gradcheck::Host, "x", x.data(), d_x.data(), n);

  auto grad = GRADCHECK_GRADIENT(rosenbrock, "x");
  return t.check([&] { return rosenbrock(x); }, [&] { grad.execute(x, &d_x); });
}
