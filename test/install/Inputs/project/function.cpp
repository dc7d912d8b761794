#include "clad/Differentiator/Differentiator.h"

#define N 3

double power(double x) { return std::pow(x, N); }

int main() {
  double slope = 0;
  clad::gradient(power).execute(2, &slope);
  return slope != 12;
}
