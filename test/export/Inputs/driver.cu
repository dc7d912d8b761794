// Checks the export of model.cu, of which it sees nothing else.
#include "model_derivatives.cu"

#include <functional>

namespace {

constexpr int n = TILE;
int failures = 0;

void expect(const char *what, double found, double wanted) {
  if (!(std::fabs(found - wanted) <= 1e-6 * (1 + std::fabs(wanted)))) {
    std::printf("%s is %.12g, not %.12g\n", what, found, wanted);
    ++failures;
  }
}

double slope(const std::function<double(double)> &f, double x) {
  return (f(x + 1e-4) - f(x - 1e-4)) / 2e-4;
}

double *filled(double first, double step = 0) {
  double *cells = nullptr;
  cudaMallocManaged(&cells, n * sizeof(double));
  for (int i = 0; i < n; ++i)
    cells[i] = first + step * i;
  return cells;
}

void finish(cudaError_t status) {
  expect("a status", status ? status : cudaDeviceSynchronize(), cudaSuccess);
}

double decayed(double v, double rate, int steps, int lane) {
  for (int k = 0; k < steps + lane % 3; ++k)
    v = std::sin(v) * rate + std::sqrt(v * v + 1);
  return v;
}

__global__ void use_device_functions(double *out) {
  out[0] = polynomial_grad_0(2, 3, &out[1]);
  out[2] = polynomial_d2arg0(2, 3);
  polynomial_hessian_0(2, 3, &out[3]);
}

void check_functions() {
  double *device = filled(0), host[4] = {};
  use_device_functions<<<1, 1>>>(device);
  finish(cudaGetLastError());
  host[0] = polynomial_grad_0(2, 3, &host[1]);
  host[2] = polynomial_d2arg0(2, 3);
  polynomial_hessian_0(2, 3, &host[3]);
  for (const double *out : {device, +host}) {
    expect("a polynomial", out[0], 10.1 + 2.0 / 3 - 8e-3 + 40);
    expect("its slope", out[1], 1.0 / 3 - 8e-3 + 60);
    expect("its curvature", out[2], 60 - 4e-3);
    expect("its Hessian", out[3], 60 - 4e-3);
  }

  physics::Spring spring(1), d_spring(0);
  double d_x = 0;
  expect("an energy", physics::Spring_energy_grad(spring, 4, &d_spring, &d_x),
         9);
  expect("a force", d_x, 6);
  expect("a private adjoint", d_spring.rest(), -6);

  double in[] = {1, 2}, out[2];
  clad::matrix<double> slopes(2, 0);
  rotate_jac_0_2(0, in, out, &slopes);
  expect("a Jacobian", slopes[0][0], -2);
  expect("a Jacobian", slopes[1][0], 1);
}

void check_template() {
  double *in = filled(1), *d_in = filled(0);
  auto *d_material = reinterpret_cast<Material *>(filled(0));
  finish(physics::smooth_double_32_grad(1, n, filled(0), in, {7, 0}, filled(1),
                                        d_in, d_material));
  // SCALE is 1.5, and SIDE is the device's.
  expect("an inner cell", d_in[5], 3 * 7 * 2);
  expect("an outer cell", d_in[0], 3 * 7 * 2 * 0.75);
  expect("a field", d_material->stiffness, 3 * (n - 0.5));
}

void check_kernels() {
  constexpr int steps = 40, lane = 5;
  constexpr double rate = -0.3;
  auto by_u = [](double u) { return decayed(u, rate, steps, lane); };
  double by_rate = 0;
  for (int i = 0; i < n; ++i) {
    double v = 0.1 * i, tangent = 0;
    for (int k = 0; k < steps + i % 3; ++k, v = decayed(v, rate, 1, 0))
      tangent =
          tangent * (std::cos(v) * rate + v / std::hypot(v, 1)) + std::sin(v);
    by_rate += tangent;
  }
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  using launcher = cudaError_t (*)(dim3, dim3, size_t, cudaStream_t, double *,
                                   double, int, double *, double *);
  const launcher forms[] = {decay_grad_0_1, decay_grad_0_1_deterministic,
                            decay_grad_0_1_adjoint_only};
  for (const launcher &form : forms) {
    double *u = filled(0, 0.1), *d_u = filled(1), *d_rate = filled(0);
    finish(form(1, n, 0, stream, u, rate, steps, d_u, d_rate));
    expect("a state", u[lane], &form == &forms[2] ? 0.5 : by_u(0.5));
    expect("its adjoint", d_u[lane], slope(by_u, 0.5));
    expect("a rate's adjoint", *d_rate, by_rate);
  }

  double *v_u = filled(1), *h_u = filled(0);
  finish(decay_jvp_0_1(1, n, filled(0, 0.1), rate, steps, v_u, filled(0)));
  expect("a tangent", v_u[lane], slope(by_u, 0.5));
  finish(decay_hvp_0_1(1, n, filled(0, 0.1), rate, steps, filled(1), filled(0),
                       filled(1), filled(0), h_u, filled(0)));
  expect("a second derivative", h_u[lane],
         slope([&](double u) { return slope(by_u, u); }, 0.5));
}

void check_program() {
  auto primal = [](double first, double rate) {
    double sum = 0;
    for (int i = 0; i < n; ++i) {
      double v = i ? 1 : first;
      for (int k = 0; k < 3; ++k)
        v = decayed(v, rate, 1, i);
      sum += v * v * rate * rate;
    }
    return sum;
  };
  std::vector<double> initial(n, 1), d_initial(n);
  double d_rate = 0, value = 0, forward = 0;
  finish(simulate_grad_0_1(initial.data(), 0.3, 3, d_initial.data(), &d_rate,
                           &value));
  finish(simulate_darg1(initial.data(), 0.3, 3, &forward));
  expect("a program's value", value, primal(1, 0.3));
  expect("its gradient", d_initial[0],
         slope([&](double u) { return primal(u, 0.3); }, 1));
  expect("its gradient", d_rate,
         slope([&](double rate) { return primal(1, rate); }, 0.3));
  expect("its tangent", forward, d_rate);
  double d_v = 0;
  finish(round_trip_grad(3, &d_v));
  expect("a program of copies", d_v, 6);
}

} // namespace

int main() {
  check_functions();
  check_template();
  check_kernels();
  check_program();
  return failures;
}
