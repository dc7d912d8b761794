#define N 8
#define R double
#include "clad/Differentiator/CheckGradient.h"
#include "gradients.cuh"

__managed__ R x[N], sum;

int main() {
  clad::differentiate(program, "a").execute(1, 2);
  return !clad::check_gradient(clad::gradient(products<N>), 1, N, &sum, x, 2);
}
