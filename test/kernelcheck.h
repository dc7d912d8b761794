// Short forms for programs that check several kernels: CHECK_KERNEL compares
// with finite differences, and Cells with values that are known exactly.
#ifndef KERNELCHECK_H
#define KERNELCHECK_H

#include "gradcheck.h"
#include <tuple>

// The arguments follow the launch. A gradcheck::Var stands for its values and
// also supplies an adjoint, so the spec must list exactly those parameters.
#define CHECK_KERNEL(test, kernel, spec, ...)                                  \
  gradcheck::checkKernel(test, kernel, GRADCHECK_GRADIENT(kernel, spec),       \
                         __VA_ARGS__)

namespace gradcheck {

struct Launch {
  dim3 grid, block;
  size_t sharedBytes = 0;
  bool cooperative = false;
};

template <class P, class A> P valueOf(A argument) { return argument; }
template <class P, class T> P valueOf(Var<T> v) {
  if constexpr (std::is_pointer_v<P>)
    return v.val;
  else
    return *v.val;
}
template <class A> std::tuple<> adjointOf(A) { return {}; }
template <class T> std::tuple<T *> adjointOf(Var<T> v) { return {v.adj}; }

template <class... P, class Gradient, class... A>
void checkKernel(Case &test, void (*kernel)(P...), Gradient gradient, Launch l,
                 A... args) {
  auto primal = [&](P... values) {
    void *pointers[] = {(void *)&values...};
    test.cuda(l.cooperative
                  ? cudaLaunchCooperativeKernel((void *)kernel, l.grid, l.block,
                                                pointers, l.sharedBytes)
                  : cudaLaunchKernel((void *)kernel, l.grid, l.block, pointers,
                                     l.sharedBytes),
              "the primal");
  };
  auto reverse = [&](auto... adjoints) {
    gradient.execute_kernel(l.grid, l.block, l.sharedBytes, cudaStream_t(),
                            valueOf<P>(args)..., adjoints...);
  };
  test.check([&] { primal(valueOf<P>(args)...); },
             [&] { std::apply(reverse, std::tuple_cat(adjointOf(args)...)); });
}

inline void require(bool holds, const char *what) {
  if (holds)
    return;
  std::printf("FAIL %s\n", what);
  std::exit(1);
}
inline void require(cudaError_t status) {
  require(status == cudaSuccess, cudaGetErrorString(status));
}

// Device memory with given contents.
template <class T = double> class Cells {
public:
  Cells(std::initializer_list<T> values) : Cells(std::vector<T>(values)) {}
  explicit Cells(const std::vector<T> &values) : size_(values.size()) {
    require(cudaMalloc(&data_, size_ * sizeof(T)));
    require(cudaMemcpy(data_, values.data(), size_ * sizeof(T),
                       cudaMemcpyHostToDevice));
    require(cudaDeviceSynchronize());
  }
  Cells(size_t size, T value) : Cells(std::vector<T>(size, value)) {}
  Cells(const Cells &) = delete;
  ~Cells() { cudaFree(data_); }

  T *get() const { return data_; }
  std::vector<T> read() const {
    std::vector<T> values(size_);
    require(cudaDeviceSynchronize());
    require(cudaMemcpy(values.data(), data_, size_ * sizeof(T),
                       cudaMemcpyDeviceToHost));
    return values;
  }
  // The tolerance is relative, so a zero must be exact. A NaN always fails.
  void expect(const char *what, const std::vector<T> &wanted,
              double tolerance = 1e-13) const {
    std::vector<T> got = read();
    require(got.size() == wanted.size(), what);
    for (size_t i = 0; i < size_; ++i) {
      if (got[i] == wanted[i] ||
          std::fabs(got[i] - wanted[i]) < tolerance * std::fabs(wanted[i]))
        continue;
      std::printf("FAIL %s: [%zu] is %.17g, not %.17g\n", what, i,
                  double(got[i]), double(wanted[i]));
      std::exit(1);
    }
    std::printf("PASS %s\n", what);
  }

private:
  T *data_ = nullptr;
  size_t size_;
};

} // namespace gradcheck
#endif
