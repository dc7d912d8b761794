// Eigen on the host, where it uses SSE.
//
// REQUIRES: eigen
// RUN: %cladcxx -isystem /usr/include/eigen3 %s -o %t
// RUN: %t
#include <Eigen/Dense>

#include "clad/Differentiator/Differentiator.h"

double inverse(const double *a) {
  Eigen::Matrix4d m =
      Eigen::Map<const Eigen::Matrix4d>(a) + 3 * Eigen::Matrix4d::Identity();
  return m.inverse().cwiseAbs().sum() + (-m).maxCoeff() + m.array().exp().sum();
}

double floats(const double *a) {
  Eigen::Matrix4f m = Eigen::Map<const Eigen::Matrix4d>(a).cast<float>() +
                      3 * Eigen::Matrix4f::Identity();
  Eigen::Quaternionf q(m.col(0));
  return (m.inverse() * m.transpose()).norm() +
         (q * q.conjugate() * q).coeffs().sum();
}

double dynamic(const double *a) {
  constexpr int n = 9;
  Eigen::MatrixXd m(n, n);
  for (int i = 0; i < n * n; ++i)
    m(i) = a[i * 7 % 16] * (1 + i % 5);
  Eigen::MatrixXd square = m * m.transpose() + Eigen::MatrixXd::Identity(n, n);
  Eigen::VectorXd x = square.llt().solve(m.col(2));
  return (m * x).squaredNorm();
}

template <class Gradient>
bool agrees(double (*f)(const double *), Gradient gradient, double h,
            double tolerance) {
  double a[16], d[16] = {};
  for (int i = 0; i < 16; ++i)
    a[i] = std::sin(1 + 3.7 * i * i);
  gradient.execute(a, d);
  for (int i = 0; i < 16; ++i) {
    a[i] += h;
    double above = f(a);
    a[i] -= 2 * h;
    double slope = (above - f(a)) / (2 * h);
    a[i] += h;
    if (!(std::fabs(slope - d[i]) < tolerance * (1 + std::fabs(slope))))
      return std::printf("FAIL %d: %g, not %g\n", i, d[i], slope), false;
  }
  return true;
}

int main() {
  return !(agrees(inverse, clad::gradient(inverse), 1e-6, 1e-7) &&
           agrees(floats, clad::gradient(floats), 1e-2, 2e-3) &&
           agrees(dynamic, clad::gradient(dynamic), 1e-6, 1e-6));
}
