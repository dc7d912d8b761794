// Checks the random kernels whose seeds are the arguments, and prints a line
// for each. It follows the rule of gradcheck.h: with
//   L(memory before) = sum(seed * memory after),
// a gradient turns the seeds into dL/d(memory before). Forward mode must find
// the same slope of L along any direction, and the Hessian of L be symmetric.
//
// A kernel of narrow reals has a twin in double, whose gradient is checked in
// that way. Its own must then equal the twin's in each element, up to rounding.
#include "kernels.h"

#include "checks.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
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
  bool adjointOnly, isNarrow;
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

size_t sizeOf(Encoding encoding) {
  return encoding == Encoding::Double ? 8 : encoding == Encoding::Float ? 4 : 2;
}

// The most relative error of one rounding.
double roundoffOf(Encoding encoding) {
  const double roundoffs[] = {0x1p-53, 0x1p-24, 0x1p-11, 0x1p-8};
  return roundoffs[int(encoding)];
}

// A float has the bits of a bfloat16 in its upper half. Once it is scaled by
// 2^-112, it has those of a half around bit 13.
void encode(double value, Encoding encoding, void *to) {
  const float single = encoding == Encoding::Half ? value * 0x1p-112 : value;
  uint32_t bits;
  std::memcpy(&bits, &single, sizeof bits);
  if (encoding == Encoding::Half)
    bits = (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff);
  else if (encoding == Encoding::Bfloat)
    bits >>= 16;
  std::memcpy(to, encoding == Encoding::Double ? (void *)&value : &bits,
              sizeOf(encoding));
}

double decode(const void *from, Encoding encoding) {
  double value;
  float single;
  uint32_t bits = 0;
  std::memcpy(encoding == Encoding::Double ? (void *)&value : &bits, from,
              sizeOf(encoding));
  if (encoding == Encoding::Double)
    return value;
  if (encoding == Encoding::Half)
    bits = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13;
  else if (encoding == Encoding::Bfloat)
    bits <<= 16;
  std::memcpy(&single, &bits, sizeof single);
  return encoding == Encoding::Half ? single * 0x1p112 : single;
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
      size_t cells =
          b == W     ? 1
          : b == Sum ? 16
                     : (plan.cells + std::max(plan.yOffset, 0)) * plan.lanes;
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
    call_ = {
        plan,     {},       upload(index), upload(order), int(order.size()),
        int(d.x), int(d.y), int(d.z)};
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
      encoding_ = variant.isNarrow ? kernel_.plan.encoding : Encoding::Double;
      storePrimal(input_);
      store(adjoints_, seeds_);
      require(variant.gradient(call_, aliased(adjoints_)), variant.name);
      require(cudaDeviceSynchronize(), variant.name);
      const Memory adjoints = load(adjoints_);
      compare(variant.name + " leaves ", load(values_),
              variant.adjointOnly ? input_ : after,
              variant.adjointOnly ? 0 : tolerance());
      for (const Probe &probe : probes_)
        if (!variant.isNarrow)
          compare(variant.name, probe, adjoints[probe.buffer]);
      if (first[X].empty())
        first = adjoints;
      compare("unlike " + kernel_.variants[0].name + ", " + variant.name +
                  " gives d_",
              adjoints, first, tolerance());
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
  Encoding encodingOf(int b) const {
    return b >= Sum && encoding_ != Encoding::Double ? Encoding::Float
                                                     : encoding_;
  }
  // A value that the kernel's elements can hold exactly.
  double rounded(double value) const {
    encode(value, kernel_.plan.encoding, &value);
    return decode(&value, kernel_.plan.encoding);
  }
  double tolerance() const {
    const double roundings = encoding_ == Encoding::Float ? 256 : 8;
    return encoding_ == Encoding::Double ? 1e-11
                                         : roundings * roundoffOf(encoding_);
  }
  void store(const Pointers &to, const Memory &from) const {
    for (int b = 0; b < Buffers; ++b) {
      const size_t size = sizeOf(encodingOf(b));
      std::vector<char> bytes(from[b].size() * size);
      for (size_t i = 0; i < from[b].size(); ++i)
        encode(from[b][i], encodingOf(b), &bytes[i * size]);
      require(cudaMemcpy(to[b], bytes.data(), bytes.size(),
                         cudaMemcpyHostToDevice));
    }
  }
  void storePrimal(const Memory &input) {
    store(values_, input);
    encode(input[W][0], encodingOf(W), &w_);
    call_.primal = aliased(values_);
    call_.primal.w = &w_;
  }
  Memory load(const Pointers &from) const {
    Memory to = input_;
    for (int b = 0; b < Buffers; ++b) {
      const size_t size = sizeOf(encodingOf(b));
      std::vector<char> bytes(to[b].size() * size);
      require(cudaMemcpy(bytes.data(), from[b], bytes.size(),
                         cudaMemcpyDeviceToHost));
      for (size_t i = 0; i < to[b].size(); ++i)
        to[b][i] = decode(&bytes[i * size], encodingOf(b));
    }
    return to;
  }
  Reals aliased(const Pointers &p) const {
    const Plan &plan = kernel_.plan;
    const size_t elementSize = plan.lanes * sizeOf(encoding_);
    void *y = plan.yOffset < 0 ? (char *)p[Y]
                               : (char *)p[X] + plan.yOffset * elementSize;
    double *v = p[plan.vBuffer == 'x' ? X : plan.vBuffer == 'u' ? U : V];
    return {p[X], y, p[U], v, p[Out], p[Board], p[Sum], p[W]};
  }
  bool isSelected(int b) const { return isListed(kernel_.spec, names[b]); }

  void checkTangent(const Memory &after, const Memory &adjoints) {
    Memory direction = seeds_;
    for (const Probe &probe : probes_)
      direction[probe.buffer] = probe.direction;
    storePrimal(input_);
    store(adjoints_, direction);
    require(kernel_.tangent(call_, aliased(adjoints_)), "forward mode");
    require(cudaDeviceSynchronize(), "forward mode");
    compare("forward mode leaves ", load(values_), after, tolerance());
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
      storePrimal(input_);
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
  void compareProducts(const char *what, const Memory &a, const Memory &b,
                       const Memory &c, const Memory &d) const {
    double left = 0, right = 0, size = 0, squares = 0;
    for (int k = 0; k < Buffers; ++k) {
      for (size_t i = 0; i < a[k].size(); ++i) {
        left += a[k][i] * b[k][i];
        right += c[k][i] * d[k][i];
        size += std::fabs(c[k][i] * d[k][i]);
        squares +=
            std::pow(a[k][i] * b[k][i], 2) + std::pow(c[k][i] * d[k][i], 2);
      }
    }
    // The errors of rounding have random signs.
    const double allowed = encoding_ == Encoding::Double
                               ? 1e-12 * size
                               : tolerance() * std::sqrt(squares);
    if (!(std::fabs(left - right) <= allowed))
      throw Failure{format("%s give %.15g and %.15g", what, left, right)};
  }

  Memory runPrimal(const Memory &input) {
    storePrimal(input);
    Call &c = call_;
    Reals &p = c.primal;
    void *args[] = {&p.x,     &p.y,   &p.u,  &p.v,     &p.out,
                    &p.board, &p.sum, &w_,   &c.index, &c.order,
                    &c.n,     &c.nx,  &c.ny, &c.nz,    &c.plan.m};
    require(
        cudaLaunchKernel(kernel_.primal, c.plan.grid, c.plan.block, args,
                         c.plan.sharedElements * c.plan.lanes * sizeof(double)),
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
        input_[b][i] = rounded(random_.uniform());
        seeds_[b][i] = isSelected(b) ? rounded(random_.awayFromZero()) : 0;
      }
    }
    probes_.clear();
    for (int b = 0; b < Buffers; ++b) {
      if (!isSelected(b))
        continue;
      Probe probe = {Buffer(b), input_[b], 0, 0};
      for (double &component : probe.direction)
        component = rounded(random_.awayFromZero());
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
  void compare(const std::string &what, const Memory &got, const Memory &wanted,
               double tolerance) const {
    for (int b = 0; b < Buffers; ++b) {
      // All threads may add to one of these, and their terms may cancel.
      const bool isSum = b == X || b == Y || b == Sum || b == W;
      double largest = isSum && encoding_ != Encoding::Double
                           ? std::sqrt(call_.n) / 4 + 1
                           : 1;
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
  // Of what is in the buffers now.
  Encoding encoding_ = Encoding::Double;
  double w_ = 0;
};

} // namespace

int addKernel(const void *kernel, const char *spec, const Plan &plan) {
  kernels().try_emplace(plan.seed, Kernel{kernel, spec, plan, {}});
  return 0;
}

int addGradient(unsigned seed, const char *form, bool adjointOnly,
                bool isNarrow, Gradient gradient) {
  kernels().at(seed).variants.push_back(
      {format("%s%s", form, adjointOnly ? " adjoint_only" : ""), gradient,
       adjointOnly, isNarrow});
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
