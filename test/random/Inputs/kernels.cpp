// Checks the random kernels whose seeds are the arguments, and prints a line
// for each. It follows the rule of gradcheck.h: with
//   L(memory before) = sum(seed * memory after),
// a gradient turns the seeds into dL/d(memory before). Forward mode must find
// the same slope of L along any direction, and the Hessian of L be symmetric.
#include "kernels.h"

#include "checks.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <vector>

namespace {

enum Buffer { X, Y, U, V, Out, Board, Sum, W, Buffers };
const char *const names[Buffers] = {"x",   "y",     "u",   "v",
                                    "out", "board", "sum", "w"};
using Memory = std::array<std::vector<double>, Buffers>;

struct Variant {
  std::string name;
  Gradient gradient;
  bool adjointOnly;
};

struct Kernel {
  const void *primal;
  std::string spec;
  Plan plan;
  std::vector<Variant> variants;
  Gradient tangent = nullptr;
  Hessian hessian = nullptr;
};

std::map<unsigned, Kernel> &kernels() {
  static std::map<unsigned, Kernel> all;
  return all;
}

// A difference of L along a direction in one buffer.
struct Probe {
  Buffer buffer;
  std::vector<double> direction;
  double slope, tolerance;
};

class Check {
public:
  explicit Check(const Kernel &kernel)
      : kernel_(kernel), random_(kernel.plan.seed) {
    const Plan &plan = kernel.plan;
    for (int b = 0; b < Buffers; ++b) {
      size_t cells = b == W     ? 1
                     : b == Sum ? 16
                                : plan.cells + std::max(plan.yOffset, 0);
      input_[b].resize(cells);
      values_[b] = allocate<double>(cells);
      for (Pointers *derivatives : {&adjoints_, &tangents_, &products_})
        (*derivatives)[b] = allocate<double>(cells);
    }
    dim3 d = plan.domain;
    std::vector<int> index(plan.cells), order(d.x * d.y * d.z);
    for (int &k : index)
      k = random_.below(8);
    std::iota(order.begin(), order.end(), 0);
    random_.shuffle(order);
    call_ = {plan,          aliased(values_),  upload(index),
             upload(order), int(order.size()), int(d.x),
             int(d.y),      int(d.z)};
    call_.primal.w = &w_;
  }
  Check(const Check &) = delete;
  ~Check() {
    for (void *p : allocations_)
      cudaFree(p);
  }

  void run() {
    // A step may cross a branch. The primal alone tells, and then other inputs
    // and a shorter step are tried. So a wrong gradient cannot pass for a
    // rough primal.
    for (double h = 0x1p-20; !drawSmoothPoint(h); h /= 2)
      if (h == 0x1p-27)
        throw Failure{"the primal is not smooth at any point that was tried"};
    const Memory after = runPrimal(input_);
    Memory first;
    for (const Variant &variant : kernel_.variants) {
      store(values_, input_);
      store(adjoints_, seeds_);
      w_ = input_[W][0];
      require(variant.gradient(call_, aliased(adjoints_)), variant.name);
      require(cudaDeviceSynchronize(), variant.name);
      const Memory adjoints = load(adjoints_);
      compare(variant.name + " leaves ", load(values_),
              variant.adjointOnly ? input_ : after,
              variant.adjointOnly ? 0 : 1e-11);
      for (const Probe &probe : probes_)
        compare(variant.name, probe, adjoints[probe.buffer]);
      if (first[X].empty())
        first = adjoints;
      compare("unlike " + kernel_.variants[0].name + ", " + variant.name +
                  " gives d_",
              adjoints, first, 1e-11);
    }
    if (kernel_.tangent)
      checkTangent(after, first);
    if (kernel_.hessian)
      checkHessian(first);
  }

private:
  using Pointers = std::array<double *, Buffers>;

  template <class T> T *allocate(size_t cells) {
    void *p = nullptr;
    require(cudaMalloc(&p, cells * sizeof(T)));
    allocations_.push_back(p);
    return static_cast<T *>(p);
  }
  int *upload(const std::vector<int> &from) {
    int *to = allocate<int>(from.size());
    require(cudaMemcpy(to, from.data(), from.size() * sizeof(int),
                       cudaMemcpyHostToDevice));
    return to;
  }
  void store(const Pointers &to, const Memory &from) const {
    for (int b = 0; b < Buffers; ++b)
      require(cudaMemcpy(to[b], from[b].data(), from[b].size() * sizeof(double),
                         cudaMemcpyHostToDevice));
  }
  Memory load(const Pointers &from) const {
    Memory to = input_;
    for (int b = 0; b < Buffers; ++b)
      require(cudaMemcpy(to[b].data(), from[b], to[b].size() * sizeof(double),
                         cudaMemcpyDeviceToHost));
    return to;
  }
  Reals aliased(const Pointers &p) const {
    const Plan &plan = kernel_.plan;
    double *y = plan.yOffset < 0 ? p[Y] : p[X] + plan.yOffset;
    double *v = p[plan.vBuffer == 'x' ? X : plan.vBuffer == 'u' ? U : V];
    return {p[X], y, p[U], v, p[Out], p[Board], p[Sum], p[W]};
  }
  bool isSelected(int b) const { return isListed(kernel_.spec, names[b]); }

  void checkTangent(const Memory &after, const Memory &adjoints) {
    Memory direction = seeds_;
    for (const Probe &probe : probes_)
      direction[probe.buffer] = probe.direction;
    store(values_, input_);
    store(adjoints_, direction);
    w_ = input_[W][0];
    require(kernel_.tangent(call_, aliased(adjoints_)), "forward mode");
    require(cudaDeviceSynchronize(), "forward mode");
    compare("forward mode leaves ", load(values_), after, 1e-11);
    compareProducts("forward and reverse mode", load(adjoints_), seeds_,
                    adjoints, direction);
  }

  // In each product, one direction goes through forward mode and the other
  // meets what reverse mode gives.
  void checkHessian(const Memory &adjoints) {
    Memory directions[] = {input_, input_}, products[] = {input_, input_};
    for (int k : {0, 1}) {
      for (int b = 0; b < Buffers; ++b) {
        for (double &component : directions[k][b])
          component = random_.awayFromZero();
        products[k][b].assign(input_[b].size(), 0);
      }
      store(values_, input_);
      store(adjoints_, seeds_);
      store(tangents_, directions[k]);
      store(products_, products[k]);
      require(kernel_.hessian(call_, aliased(adjoints_), aliased(tangents_),
                              aliased(products_)),
              "the Hessian");
      require(cudaDeviceSynchronize(), "the Hessian");
      products[k] = load(products_);
    }
    compareProducts("the Hessian and its transpose", products[0], directions[1],
                    products[1], directions[0]);
    Memory got = load(adjoints_);
    for (int b = 0; b < Buffers; ++b)
      if (!isSelected(b))
        got[b] = adjoints[b];
    compare("the Hessian gives d_", got, adjoints, 1e-11);
  }

  // Expects a . b to equal c . d.
  static void compareProducts(const char *what, const Memory &a,
                              const Memory &b, const Memory &c,
                              const Memory &d) {
    double left = 0, right = 0, size = 0;
    for (int k = 0; k < Buffers; ++k) {
      for (size_t i = 0; i < a[k].size(); ++i) {
        left += a[k][i] * b[k][i];
        right += c[k][i] * d[k][i];
        size += std::fabs(c[k][i] * d[k][i]);
      }
    }
    if (!(std::fabs(left - right) <= 1e-12 * size))
      throw Failure{format("%s give %.15g and %.15g", what, left, right)};
  }

  Memory runPrimal(const Memory &input) {
    store(values_, input);
    w_ = input[W][0];
    Call &c = call_;
    Reals &p = c.primal;
    void *args[] = {&p.x,     &p.y,   &p.u,  &p.v,     &p.out,
                    &p.board, &p.sum, &w_,   &c.index, &c.order,
                    &c.n,     &c.nx,  &c.ny, &c.nz,    &c.plan.m};
    require(cudaLaunchKernel(kernel_.primal, c.plan.grid, c.plan.block, args,
                             c.plan.sharedBytes),
            "the primal");
    require(cudaDeviceSynchronize(), "the primal");
    return load(values_);
  }

  void measure(Probe &probe, double h) {
    Memory up = input_, down = input_;
    for (size_t i = 0; i < probe.direction.size(); ++i) {
      up[probe.buffer][i] += h * probe.direction[i];
      down[probe.buffer][i] -= h * probe.direction[i];
    }
    const Memory above = runPrimal(up), below = runPrimal(down);
    double change = 0, size = 0, noise = 1;
    for (int b = 0; b < Buffers; ++b) {
      for (size_t i = 0; i < above[b].size(); ++i) {
        double term = seeds_[b][i] * (above[b][i] - below[b][i]);
        change += term;
        size += term * term;
        noise += term != 0 ? 1 + above[b][i] * above[b][i] : 0;
      }
    }
    probe.slope = change / (2 * h);
    probe.tolerance =
        (1e-7 * std::sqrt(size) + 0x1p-44 * std::sqrt(noise)) / (2 * h);
  }

  bool drawSmoothPoint(double h) {
    seeds_ = input_;
    for (int b = 0; b < Buffers; ++b) {
      for (size_t i = 0; i < input_[b].size(); ++i) {
        input_[b][i] = random_.uniform();
        seeds_[b][i] = isSelected(b) ? random_.awayFromZero() : 0;
      }
    }
    probes_.clear();
    for (int b = 0; b < Buffers; ++b) {
      if (!isSelected(b))
        continue;
      Probe probe = {Buffer(b), input_[b], 0, 0};
      for (double &component : probe.direction)
        component = random_.awayFromZero();
      // The longer step has the larger error of the method, and the shorter
      // one the larger rounding error.
      Probe coarse = probe;
      measure(coarse, h);
      measure(probe, h / 2);
      if (!(std::fabs(probe.slope - coarse.slope) <= coarse.tolerance / 2))
        return false;
      probes_.push_back(probe);
    }
    return true;
  }

  static void compare(const std::string &what, const Probe &probe,
                      const std::vector<double> &adjoint) {
    double got = std::inner_product(adjoint.begin(), adjoint.end(),
                                    probe.direction.begin(), 0.0);
    if (!(std::fabs(got - probe.slope) <= probe.tolerance))
      throw Failure{format("%s: d_%s gives %.10g, finite differences %.10g",
                           what.c_str(), names[probe.buffer], got,
                           probe.slope)};
  }
  // The tolerance is relative to the largest cell of a buffer.
  static void compare(const std::string &what, const Memory &got,
                      const Memory &wanted, double tolerance) {
    for (int b = 0; b < Buffers; ++b) {
      double largest = 1;
      for (double value : wanted[b])
        largest = std::max(largest, std::fabs(value));
      for (size_t i = 0; i < got[b].size(); ++i)
        if (!(std::fabs(got[b][i] - wanted[b][i]) <= tolerance * largest))
          throw Failure{format("%s%s[%zu] = %.17g, not %.17g", what.c_str(),
                               names[b], i, got[b][i], wanted[b][i])};
    }
  }

  const Kernel &kernel_;
  Random random_;
  std::vector<void *> allocations_;
  Pointers values_, adjoints_, tangents_, products_;
  Memory input_, seeds_;
  std::vector<Probe> probes_;
  Call call_;
  double w_ = 0;
};

} // namespace

int addKernel(const void *kernel, const char *spec, const Plan &plan) {
  kernels().try_emplace(plan.seed, Kernel{kernel, spec, plan, {}});
  return 0;
}

int addGradient(unsigned seed, const char *form, bool adjointOnly,
                Gradient gradient) {
  kernels().at(seed).variants.push_back(
      {format("%s%s", form, adjointOnly ? " adjoint_only" : ""), gradient,
       adjointOnly});
  return 0;
}

int addTangent(unsigned seed, Gradient tangent) {
  kernels().at(seed).tangent = tangent;
  return 0;
}

int addHessian(unsigned seed, Hessian hessian) {
  kernels().at(seed).hessian = hessian;
  return 0;
}

int main(int argc, char **argv) {
  return checkSeeds(argc, argv, [](unsigned seed) {
    Check(kernels().at(seed)).run();
    return "";
  });
}
