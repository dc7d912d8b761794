// Eigen, GLM and mdspan inside a kernel.
//
// REQUIRES: eigen, glm
// RUN: %cladxx -O2 -Xarch_host -O0 -isystem /usr/include/eigen3 %s -o %t
// RUN: %run %t
#include <Eigen/Dense>
#include <cuda/std/mdspan>
#define GLM_FORCE_CUDA
#include <cuda.h>
#include <glm/glm.hpp>

#include "gradcheck.h"

__global__ void mix(const double *x, double *y) {
  int i = threadIdx.x;
  cuda::std::mdspan rows(x, 4, 9);
  Eigen::Matrix3d m = Eigen::Map<const Eigen::Matrix3d>(&rows(i, 0));
  Eigen::Vector3d v =
      (m + 3 * Eigen::Matrix3d::Identity()).inverse() * m.col(1);
  glm::dvec3 unit = glm::normalize(glm::dvec3(v.x(), v.y(), v.z()));
  y[i] = glm::length(glm::cross(unit, glm::dvec3(rows(i, 2), 1, 2)));
}

int main() {
  gradcheck::Case t("in-kernels");
  auto x = t.device<double>("x", 36), y = t.device<double>("y", 4);
  auto g = clad::gradient(mix);
  return t.check([&] { mix<<<1, 4>>>(x.val, y.val); },
                 [&] { g.execute_kernel(1, 4, x.val, y.val, x.adj, y.adj); });
}
