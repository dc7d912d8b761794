// The user's text stays text, however the file is saved.
//
// RUN: rm -rf %t.dir && mkdir -p "%t.dir/a b"
// RUN: printf '\357\273\277' > "%t.dir/a b/x{0}.cpp"
// RUN: sed 's/$/\r/' %S/Inputs/awkward.cpp >> "%t.dir/a b/x{0}.cpp"
// RUN: %cladcxx -fsyntax-only "%t.dir/a b/x{0}.cpp" \
// RUN:   -fplugin-arg-clad--fgenerate-source-file=%t.dir/out.cpp
// RUN: %bin/clang++ -Wall -Werror -include %t.dir/out.cpp %s -o %t
// RUN: %t | FileCheck %s
// CHECK: 100% "text" {0} $1 \n
// CHECK-NEXT: #endif //=== 0.2 */
// CHECK-NEXT: weighing 2

static bool near(double a, double b) { return std::fabs(a - b) < 1e-12; }

int main() {
  library::Packed body{'a', 2}, d_body{};
  std::vector<double> heights{3, 5}, d_heights(2);
  double value = weigh_grad_0_1(body, heights, 0, &d_body, &d_heights);
  bool is_right = near(value, 19 * 8 + 120 * 4) && calls == 1 &&
                  near(d_body.mass, 9.5 * 8 + 480) && near(d_heights[1], 19);

  Scale<library::Kind::Heavy, int, char> scale{3}, d_scale{0};
  double d_x = 0, error = 0;
  float d_y = 0;
  Scale_library_Kind_Heavy_int_char_operator_call_grad(scale, 5, &d_scale,
                                                       &d_x);
  square_grad(1.0, &d_x);
  square_grad(1.0F, &d_y);
  cube_grad(2, &d_x);
  is_right &= near(d_scale.factor, 10) && near(d_x, 6 + 2 + 12) && d_y == 4;
  return !(is_right && cube_grad(2, &d_x, error) == 8 && error > 0);
}
