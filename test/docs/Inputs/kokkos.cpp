#include "kokkos.top.head"

int main() {
  const Kokkos::ScopeGuard kokkos;
  Kokkos::View<double *> x("x", 2);
  Kokkos::deep_copy(x, 3);
  double k = 2, slope = 0;
#include "kokkos.top.tail"
  Kokkos::deep_copy(slope, Kokkos::subview(d_x, 1));
  return slope != 12 || d_k != 18;
}
