// Checks both modes of a host program `f(T *x, T *y)`, which may change both
// buffers. The gradient is compared with differences, and the tangent with the
// gradient: <J u, v> = <u, J' v>.
#ifndef PROGRAMCHECK_H
#define PROGRAMCHECK_H

#include "gradcheck.h"

#define CHECK_PROGRAM_IN(space, n, ...)                                        \
  gradcheck::checkProgram(#__VA_ARGS__, gradcheck::space, n, __VA_ARGS__,      \
                          clad::gradient(__VA_ARGS__),                         \
                          clad::jacobian_vector_product(__VA_ARGS__))
#define CHECK_PROGRAM(n, ...) CHECK_PROGRAM_IN(Device, n, __VA_ARGS__)

namespace gradcheck {

template <class T, class Gradient, class Tangent>
void checkProgram(const char *name, Space space, size_t n, void (*f)(T *, T *),
                  Gradient gradient, Tangent tangent) {
  Case t(name);
  Var<T> x = t.array<T>(space, "x", n, 0.5, 1),
         y = t.array<T>(space, "y", n, 0.5, 1);
  t.check([&] { f(x.val, y.val); },
          [&] { gradient.execute(x.val, y.val, x.adj, y.adj); });

  const std::vector<T> start = t.random<T>(2 * n, 0.5, 1),
                       u = t.random<T>(2 * n, -1, 1),
                       v = t.random<T>(2 * n, -1, 1);
  auto project = [&](auto derivative, const std::vector<T> &seed,
                     const std::vector<T> &onto) {
    auto copy = [&](T *to, const T *from) {
      t.cuda(cudaMemcpy(to, from, n * sizeof(T), cudaMemcpyDefault));
      t.cuda(cudaDeviceSynchronize());
    };
    copy(x.val, &start[0]), copy(y.val, &start[n]);
    copy(x.adj, &seed[0]), copy(y.adj, &seed[n]);
    t.cuda(derivative.evaluate(x.val, y.val, x.adj, y.adj).status, name);
    t.cuda(cudaDeviceSynchronize(), name);
    std::vector<T> result(2 * n);
    copy(&result[0], x.adj), copy(&result[n], y.adj);
    std::pair<double, double> sumAndSize;
    for (size_t i = 0; i < 2 * n; ++i) {
      sumAndSize.first += double{result[i]} * onto[i];
      sumAndSize.second += std::fabs(result[i] * onto[i]);
    }
    return sumAndSize;
  };
  auto [forwards, size] = project(tangent, u, v);
  double backwards = project(gradient, v, u).first;
  if (!(std::fabs(forwards - backwards) <=
        (sizeof(T) == 4 ? 1e-5 : 1e-10) * size)) {
    std::printf("FAIL %s: the tangent gives %.12g, and the gradient %.12g\n",
                name, forwards, backwards);
    std::exit(1);
  }
}

} // namespace gradcheck

#endif // PROGRAMCHECK_H
