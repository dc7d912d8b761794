// Checks the random host programs whose seeds are the arguments. With
//   L(memory before) = result + sum(seed * memory after),
// a gradient turns the seeds into dL/d(memory before), and forward mode must
// find the same slope of L along any direction. Neither may depend on where the
// caller keeps its tensors, or change anything around them.
#include "programs.h"

#include "checks.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numeric>

namespace {

// Kernels can reach those before Trace.
enum Tensor { X, C, U, Y, P, Q, Work, Row0, Row1, Trace, Initial, K, Tensors };
const char *const parameters[Tensors] = {"x",     "c",     "u",       "y",
                                         "pair",  "pair",  "work",    "table",
                                         "table", "trace", "initial", "k"};

// The elements of all tensors, wherever those are kept.
using Values = std::vector<double>;

struct Variant {
  std::string name;
  Mode mode;
  Derivative run;
};

struct Program {
  Plan plan;
  Primal primal;
  std::vector<Variant> variants;

  // It has none if a kernel uses a table of pointers.
};

std::map<unsigned, Program> &programs() {
  static std::map<unsigned, Program> all;
  return all;
}

// Where each tensor is in Values. A slot holds one tensor, or two that overlap.
struct Numbering {
  struct Slot {
    Tensor tensor;
    size_t start, size;
  };

  Numbering(const Plan &plan, bool overlaps) {
    auto find = [&](const char *name) {
      auto isIt = [&](const char *other) { return !std::strcmp(name, other); };
      return overlaps ? std::find_if(parameters, parameters + Tensors, isIt) -
                            parameters
                      : Tensors;
    };
    const auto first = find(plan.first), second = find(plan.second);
    for (int t = 0; t < Tensors; ++t) {
      sizes[t] = t == K ? 1 : plan.n;
      if (t == second)
        continue;
      starts[t] = total;
      total += sizes[t] + (t == first ? plan.offset : 0);
      slots.push_back({Tensor(t), starts[t], total - starts[t]});
    }
    if (overlaps)
      starts[second] = starts[first] + plan.offset;
    listed.resize(total);
    for (int t = 0; t < Tensors; ++t)
      if (isListed(plan.spec, parameters[t]))
        std::fill_n(listed.begin() + starts[t], sizes[t], true);
    for (auto t : {first, second})
      if (overlaps && !isListed(plan.spec, parameters[t]))
        unlisted = {Tensor(t), starts[t], sizes[t]};
  }

  // Whether an unlisted tensor has the element too. A write through that leaves
  // its adjoint alone, so it has no seed.
  bool isBorrowed(size_t i) const {
    return i >= unlisted.start && i < unlisted.start + unlisted.size;
  }

  std::string name(size_t i) const {
    auto slot = std::find_if(slots.rbegin(), slots.rend(),
                             [&](const Slot &s) { return s.start <= i; });
    return format("%s[%zu]", parameters[slot->tensor], i - slot->start);
  }

  std::array<size_t, Tensors> starts, sizes;
  std::vector<Slot> slots;
  Slot unlisted = {};
  std::vector<bool> listed;
  size_t total = 0;
};

enum Kind { Pageable, Pinned, Managed, Device, Async };
const char *const kinds[] = {"pageable", "pinned", "managed", "device",
                             "async"};
enum Layout { Separate, Padded, OnePool, TwoPools };
const char *const layouts[] = {"separate allocations", "padded allocations",
                               "one pool", "two pools"};
enum Side { Primals, Derivatives };

// The caller's memory. What lies between the tensors stands for guard bytes and
// for unrelated tensors, and must stay as it is.
class Memory {
public:
  Memory(const Plan &plan, const Numbering &numbering, Layout layout,
         Random &random)
      : numbering_(numbering), name_(layouts[layout]) {
    auto drawKind = [&] {
      return Kind(Pinned + random.below(plan.hostTouchesArguments ? 2 : 4));
    };
    auto pad = [&](Block &block) {
      const size_t gaps[] = {0, 1, 4, size_t(plan.n)};
      for (size_t gap = layout == Separate ? 0 : gaps[random.below(4)]; gap--;)
        block.image.push_back(guard);
    };
    const bool isPooled = layout == OnePool || layout == TwoPools;
    const Kind poolKind = drawKind();
    blocks_.assign(2, {poolKind});
    if (isPooled)
      name_ += format(" of %s memory", kinds[poolKind]);
    for (const Numbering::Slot &slot : numbering.slots) {
      if (slot.tensor > Trace)
        continue;
      Kind kind = slot.tensor == Trace ? Kind(random.below(2)) : drawKind();
      for (Side side : {Primals, Derivatives}) {
        size_t block = layout == TwoPools ? side : 0;
        if (!isPooled || slot.tensor == Trace) {
          block = blocks_.size();
          blocks_.push_back({kind});
        }
        pieces_.push_back({slot, side, block});
      }
    }
    random.shuffle(pieces_);
    for (Piece &piece : pieces_) {
      Block &block = blocks_[piece.block];
      pad(block);
      piece.offset = block.image.size();
      block.image.resize(piece.offset + piece.slot.size, guard);
    }
    Block &tableBlock = isPooled && random.below(2)
                            ? blocks_[0]
                            : blocks_.emplace_back(Block{drawKind()});
    const size_t tableOffset = tableBlock.image.size();
    tableBlock.image.resize(tableOffset + 2);
    for (Block &block : blocks_) {
      pad(block);
      allocate(block);
    }

    for (Side side : {Primals, Derivatives}) {
      auto at = [&](Tensor t) { return address(side, numbering.starts[t]); };
      arguments[side] = {
          at(X),
          at(C),
          at(U),
          at(Y),
          {at(P), at(Q)},
          at(Work),
          reinterpret_cast<double **>(tableBlock.base + tableOffset),
          {},
          at(Trace),
          0,
          plan.n,
          plan.steps,
          plan.receiver};
    }
    double *rows[] = {address(Primals, numbering.starts[Row0]),
                      address(Primals, numbering.starts[Row1])};
    std::memcpy(&tableBlock.image[tableOffset], rows, sizeof rows);
  }
  Memory(const Memory &) = delete;
  ~Memory() {
    for (Block &block : blocks_) {
      if (block.kind == Pageable)
        delete[] block.base;
      else if (block.kind == Pinned)
        cudaFreeHost(block.base);
      else
        cudaFree(block.base);
    }
  }

  const std::string &name() const { return name_; }

  void store(const std::array<Values, 2> &values) {
    forEachElement([&](Side side, size_t i, size_t block, size_t offset) {
      blocks_[block].image[offset] = values[side][i];
    });
    for (Block &block : blocks_)
      copy(block.base, block.image.data(), block);
    for (Side side : {Primals, Derivatives}) {
      const double *initial = &values[side][numbering_.starts[Initial]];
      arguments[side].initial.assign(initial,
                                     initial + numbering_.sizes[Initial]);
      arguments[side].k = values[side][numbering_.starts[K]];
    }
    require(cudaDeviceSynchronize());
  }

  std::array<Values, 2> load(const std::string &what) {
    require(cudaDeviceSynchronize(), what);
    std::vector<Values> images;
    for (Block &block : blocks_)
      copy(images.emplace_back(block.image).data(), block.base, block);
    std::array<Values, 2> values;
    for (Side side : {Primals, Derivatives}) {
      values[side].resize(numbering_.starts[Initial]);
      for (double element : arguments[side].initial)
        values[side].push_back(element);
      values[side].push_back(arguments[side].k);
    }
    forEachElement([&](Side side, size_t i, size_t block, size_t offset) {
      values[side][i] =
          std::exchange(images[block][offset], blocks_[block].image[offset]);
    });
    for (size_t b = 0; b < blocks_.size(); ++b)
      if (images[b] != blocks_[b].image)
        throw Failure{what + " changes memory that it was not given"};
    return values;
  }

  std::array<Arguments, 2> arguments;

private:
  static constexpr double guard = 7;

  struct Block {
    Kind kind;
    Values image = {};
    double *base = nullptr;
  };
  struct Piece {
    Numbering::Slot slot;
    Side side;
    size_t block, offset = 0;
  };

  static void allocate(Block &block) {
    const size_t bytes = block.image.size() * sizeof(double);
    if (bytes == 0)
      return;
    if (block.kind == Pageable)
      block.base = new double[block.image.size()];
    else
      require(block.kind == Pinned    ? cudaMallocHost(&block.base, bytes)
              : block.kind == Managed ? cudaMallocManaged(&block.base, bytes)
              : block.kind == Device  ? cudaMalloc(&block.base, bytes)
                                      : cudaMallocAsync(&block.base, bytes, 0));
  }

  static void copy(double *to, const double *from, const Block &block) {
    if (block.base)
      require(cudaMemcpy(to, from, block.image.size() * sizeof(double),
                         cudaMemcpyDefault));
  }

  double *address(Side side, size_t i) const {
    const Piece &piece =
        *std::find_if(pieces_.begin(), pieces_.end(), [&](const Piece &p) {
          return p.side == side && i - p.slot.start < p.slot.size;
        });
    return blocks_[piece.block].base + piece.offset + (i - piece.slot.start);
  }

  // The place of an unlisted element's derivative is left as a guard.
  template <class F> void forEachElement(F visit) const {
    for (const Piece &piece : pieces_)
      for (size_t j = 0; j < piece.slot.size; ++j)
        if (piece.side == Primals || numbering_.listed[piece.slot.start + j])
          visit(piece.side, piece.slot.start + j, piece.block,
                piece.offset + j);
  }

  const Numbering &numbering_;
  std::string name_;
  std::vector<Block> blocks_;
  std::vector<Piece> pieces_;
};

double dot(const Values &a, const Values &b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

class Check {
public:
  Check(const Program &program, bool overlaps)
      : program_(program), overlaps_(overlaps),
        numbering_(program.plan, overlaps), random_(program.plan.seed) {
    for (bool listed : numbering_.listed) {
      input_.push_back(random_.uniform());
      seeds_.push_back(listed && !numbering_.isBorrowed(seeds_.size())
                           ? random_.awayFromZero()
                           : 0);
      direction_.push_back(listed ? random_.awayFromZero() : 0);
    }
    Memory memory(program.plan, numbering_, Separate, random_);
    plain_ = runPrimal(memory, input_);
    for (int t = 0; t < Tensors; ++t)
      if (isListed(program.plan.spec, parameters[t]))
        probes_.push_back(measure(memory, Tensor(t)));
  }

  // Returns false if there was a refusal that is allowed. Goes on after a
  // failure, since it helps to know which variants and layouts have it.
  bool run(Layout layout, bool isTight, std::string &failures) {
    Memory memory(program_.plan, numbering_, layout, random_);
    mayRefuse_ = overlaps_ || ((layout == OnePool || layout == TwoPools) &&
                               program_.plan.hasTable);
    bool accepted = true;
    for (bool isTangent : {false, true}) {
      for (const Variant &variant : program_.variants) {
        if ((variant.mode == Mode::Tangent) != isTangent)
          continue;
        try {
          accepted &= isTangent ? checkTangent(memory, variant)
                                : checkGradient(memory, variant, isTight);
        } catch (const Failure &failure) {
          if (failure.spoilsContext)
            throw;
          failures += failure.what + "\t";
        }
      }
    }
    return accepted;
  }

private:
  struct Result {
    double value;
    Values memory;
  };
  // A central difference of L, along the direction within one tensor.
  struct Probe {
    Tensor tensor;
    Values direction;
    double slope, tolerance;
  };

  Result runPrimal(Memory &memory, const Values &input) {
    memory.store({input, seeds_});
    const double value = program_.primal(memory.arguments[Primals]);
    require(cudaGetLastError(), "the primal");
    return {value, memory.load("the primal")[Primals]};
  }

  Probe measure(Memory &memory, Tensor tensor) {
    constexpr double h = 0x1p-20;
    Values direction(input_.size()), up = input_, down = input_;
    for (size_t j = 0; j < numbering_.sizes[tensor]; ++j) {
      const size_t i = numbering_.starts[tensor] + j;
      direction[i] = direction_[i];
      up[i] += h * direction[i];
      down[i] -= h * direction[i];
    }
    const Result above = runPrimal(memory, up), below = runPrimal(memory, down);
    double change = above.value - below.value, size = change * change;
    double noise = 1 + above.value * above.value;
    for (size_t i = 0; i < input_.size(); ++i) {
      const double term = seeds_[i] * (above.memory[i] - below.memory[i]);
      change += term;
      size += term * term;
      noise += term != 0 ? 1 + above.memory[i] * above.memory[i] : 0;
    }
    return {tensor, direction, change / (2 * h),
            (1e-7 * std::sqrt(size) + 0x1p-46 * std::sqrt(noise)) / (2 * h)};
  }

  std::string describe(const Memory &memory, const Variant &variant) const {
    return variant.name + " in " + memory.name() +
           (overlaps_ ? " with overlap" : "");
  }

  Outcome call(Memory &memory, const Variant &variant, const Values &seeds) {
    memory.store({input_, seeds});
    const Outcome outcome =
        variant.run(memory.arguments[Primals], memory.arguments[Derivatives]);
    cudaGetLastError();
    return outcome;
  }

  bool isRefusal(const Outcome &outcome, const std::string &what) const {
    if (mayRefuse_ && outcome.status == cudaErrorInvalidValue)
      return true;
    if (outcome.status != cudaSuccess)
      throw Failure{what + ": " +
                    cudaGetErrorString(cudaError_t(outcome.status))};
    return false;
  }

  // A tight budget is the first that is accepted, of a growing series.
  bool checkGradient(Memory &memory, const Variant &variant, bool isTight) {
    const size_t field = program_.plan.n * sizeof(double);
    const bool restores = variant.mode == Mode::AdjointOnly;
    for (size_t budget = isTight ? 3 * field : 0;; budget += budget / 2) {
      const std::string what =
          describe(memory, variant) +
          (isTight ? format(" and a budget of %zu", budget) : "");
      setMemoryBudget(budget);
      const Outcome outcome = call(memory, variant, seeds_);
      const auto [after, adjoints] = memory.load(what);
      const bool isOverBudget = isTight && budget < 1000 * field &&
                                outcome.status == cudaErrorMemoryAllocation;
      if (!isOverBudget && isRefusal(outcome, what))
        return false;
      if (!(std::fabs(outcome.value - plain_.value) <=
            1e-11 * (1 + std::fabs(plain_.value))))
        throw Failure{what + format(" returns %.17g, not %.17g", outcome.value,
                                    plain_.value)};
      if (!restores)
        compare(what + " leaves ", after, plain_.memory, 1e-11);
      if (isOverBudget)
        continue;
      if (restores)
        compare(what + " leaves ", after, input_, 0);
      for (const Probe &probe : probes_)
        if (double slope = dot(adjoints, probe.direction);
            !(std::fabs(slope - probe.slope) <= probe.tolerance))
          throw Failure{what + format(": d_%s gives %.10g, finite differences "
                                      "%.10g",
                                      parameters[probe.tensor], slope,
                                      probe.slope)};
      if (adjoints_.empty())
        adjoints_ = adjoints;
      compare("unlike the first gradient, " + what + " gives d_", adjoints,
              adjoints_, 1e-11);
      return true;
    }
  }

  bool checkTangent(Memory &memory, const Variant &variant) {
    const std::string what = describe(memory, variant);
    setMemoryBudget(0);
    const Outcome outcome = call(memory, variant, direction_);
    const auto [after, tangents] = memory.load(what);
    if (isRefusal(outcome, what))
      return false;
    compare(what + " leaves ", after, plain_.memory, 1e-11);
    if (adjoints_.empty())
      return true;
    const double forward = outcome.value + dot(tangents, seeds_);
    const double reverse = dot(adjoints_, direction_);
    double size = 1;
    for (double adjoint : adjoints_)
      size += std::fabs(adjoint);
    if (!(std::fabs(forward - reverse) <= 1e-12 * size))
      throw Failure{
          what + format(" gives %.15g, the gradient %.15g", forward, reverse)};
    return true;
  }

  // The tolerance is relative to the largest element.
  void compare(const std::string &what, const Values &got, const Values &wanted,
               double tolerance) const {
    double largest = 1;
    for (double value : wanted)
      largest = std::max(largest, std::fabs(value));
    for (size_t i = 0; i < got.size(); ++i)
      if (!(std::fabs(got[i] - wanted[i]) <= tolerance * largest))
        throw Failure{what + numbering_.name(i) +
                      format(" = %.17g, not %.17g", got[i], wanted[i])};
  }

  const Program &program_;
  const bool overlaps_;
  bool mayRefuse_ = false;
  const Numbering numbering_;
  Random random_;
  Values input_, seeds_, direction_, adjoints_;
  Result plain_;
  std::vector<Probe> probes_;
};

std::string check(unsigned seed) {
  const Program &program = programs().at(seed);
  std::string remarks, failures;
  Check apart(program, false);
  for (Layout layout : {Separate, Padded, OnePool, TwoPools})
    if (!apart.run(layout, layout == (seed / 2 % 2 ? Padded : TwoPools),
                   failures))
      remarks += "with a table refused in a pool\t";

  if (*program.plan.first) {
    Check overlapping(program, true);
    bool accepted = overlapping.run(Separate, false, failures);
    accepted &= overlapping.run(OnePool, false, failures);
    remarks += accepted ? "with overlap accepted\t" : "with overlap refused\t";
  }
  if (!failures.empty())
    throw Failure{failures};
  return remarks;
}

} // namespace

void (*setMemoryBudget)(size_t);

double roughness(const double *v, int n) {
  double sum = 0;
  for (int i = 1; i < n; ++i)
    sum += (v[i] - v[i - 1]) * (v[i] - v[i - 1]) / n;
  return sum;
}

int addProgram(const Plan &plan, Primal primal) {
  programs().try_emplace(plan.seed, Program{plan, primal, {}});
  return 0;
}

int addDerivative(unsigned seed, const char *form, Mode mode, Derivative run) {
  const char *const modes[] = {"gradient", "adjoint_only", "forward mode"};
  programs().at(seed).variants.push_back(
      {format("%s %s", form, modes[int(mode)]), mode, run});
  return 0;
}

int main(int argc, char **argv) { return checkSeeds(argc, argv, check); }
