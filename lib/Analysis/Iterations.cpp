//===- Iterations.cpp - Elements that only one iteration of a loop uses ---===//

#include "Analysis/Iterations.h"

#include "Analysis/PointsTo.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace clad {
using namespace ir;
namespace {

/// What one access does along one axis, in bytes for a stride of 1.
struct Reach {
  int64_t Offset = 0;
  std::map<unsigned, int64_t> Indices;
  /// For each inner loop, how far an iteration moves, and the number of
  /// iterations.
  std::vector<std::pair<int64_t, Polynomial>> Loops;
};
using Reaches = std::map<Polynomial::Monomial, Reach>;

/// Its variables are the parameters, and after those the iterations of loops.
class Addresses : public Expander {
public:
  Addresses(Function &Body, unsigned Rank)
      : Body(Body), Rank(Rank), Parameters(Body.Params.size()) {}

  std::optional<Reaches> of(Op &Access) {
    Reaches All;
    for (const auto &[Term, Factor] : expand(Access.operand(0)).Terms) {
      Polynomial::Monomial Stride, Free;
      for (unsigned Number : Term)
        (isFixed(Number) ? Stride : Free).push_back(Number);
      Reach &R = All[Stride];
      if (Free.empty())
        R.Offset = Factor;
      else if (Free.size() == 1 && Free[0] < Rank)
        R.Indices[Free[0]] = Factor;
      else if (Free.size() == 1 && Iterations[Free[0] - Parameters] &&
               Factor > 0)
        R.Loops.emplace_back(Factor, *Iterations[Free[0] - Parameters]);
      else
        return std::nullopt;
    }
    return All;
  }

private:
  bool isFixed(unsigned Number) const {
    return Number >= Rank && Number < Parameters;
  }

  Polynomial fresh(std::optional<Polynomial> Count) {
    Iterations.push_back(std::move(Count));
    return Polynomial::variable(Parameters + Iterations.size() - 1);
  }

  Polynomial leaf(Value *V) override {
    if (V->Owner == Body.Body)
      return V->Ty->isPointer() ? 0 : Polynomial::variable(V->position());
    Op *For = V->Owner ? V->Owner->Parent : nullptr;
    if (!For || !For->is(Opcode::For) || V != Loop(*For).variable() ||
        !For->operand(2)->is(1) ||
        (For->kind<Opcode>() != Opcode::Lt &&
         For->kind<Opcode>() != Opcode::Le))
      return fresh(std::nullopt);
    Polynomial First = expand(For->operand(0));
    Polynomial Count = expand(For->operand(1)) - First +
                       (For->kind<Opcode>() == Opcode::Le ? 1 : 0);
    bool IsKnown = Count.allVariables([&](unsigned N) { return isFixed(N); });
    return First + fresh(IsKnown ? std::optional(Count) : std::nullopt);
  }

  Function &Body;
  unsigned Rank, Parameters;
  std::vector<std::optional<Polynomial>> Iterations;
};

} // namespace

/// What \p Along, one for each access, come to. \p Size is that of an element.
static std::optional<Axis> axisOf(const Polynomial::Monomial &Stride,
                                  llvm::ArrayRef<Reach> Along, int64_t Size) {
  const std::map<unsigned, int64_t> &Indices = Along[0].Indices;
  int64_t Least = Along[0].Offset;
  int64_t Unit = Indices.empty() ? 0 : std::abs(Indices.begin()->second);
  for (const Reach &R : Along) {
    if (R.Indices != Indices || Indices.size() > 1)
      return std::nullopt;
    Least = std::min(Least, R.Offset);
    Unit = std::gcd(Unit, R.Offset - Along[0].Offset);
    for (const auto &Inner : R.Loops)
      Unit = std::gcd(Unit, Inner.first);
  }
  // The axis without a stride holds the bytes of an element too.
  if (Stride.empty())
    Unit = 1;
  Axis Found;
  if (!Unit)
    return Found;
  Found.Stride.addTerm(Stride, Unit);
  if (!Indices.empty()) {
    Found.Dimension = Indices.begin()->first;
    Found.Pitch = std::abs(Indices.begin()->second) / Unit;
  }
  for (const Reach &R : Along) {
    Polynomial Width = (R.Offset - Least) / Unit + (Stride.empty() ? Size : 1);
    for (const auto &[Step, Count] : R.Loops)
      Width = Width + (Count - 1) * (Step / Unit);
    if (Found.Pitch && Width.asConstant().value_or(INT64_MAX) > Found.Pitch)
      return std::nullopt;
    if (!llvm::is_contained(Found.Widths, Width))
      Found.Widths.push_back(Width);
  }
  return Found;
}

namespace {
/// Where some accesses go.
struct Footprint {
  /// For each stride, what each access does along it.
  std::map<Polynomial::Monomial, std::vector<Reach>> Along;
  /// Of the largest element.
  int64_t Size = 0;
};
} // namespace

static std::optional<Footprint> footprintOf(Function &Body, unsigned Rank,
                                            llvm::ArrayRef<Op *> Accesses) {
  Addresses Expanded(Body, Rank);
  Footprint Found;
  Found.Along[{}].resize(Accesses.size());
  for (auto [I, O] : llvm::enumerate(Accesses)) {
    std::optional<Reaches> All = Expanded.of(*O);
    if (!All || O->function() != &Body)
      return std::nullopt;
    Found.Size =
        std::max(Found.Size, static_cast<int64_t>(accessedType(*O)->Size));
    for (const auto &[Stride, R] : *All) {
      Found.Along[Stride].resize(Accesses.size());
      Found.Along[Stride][I] = R;
    }
  }
  return Found;
}

static std::optional<std::vector<Axis>> axesOf(const Footprint &Where,
                                               unsigned Rank) {
  std::vector<Axis> Axes;
  std::vector<bool> IsTold(Rank);
  for (const auto &[Stride, Each] : Where.Along) {
    std::optional<Axis> Found = axisOf(Stride, Each, Where.Size);
    if (!Found)
      return std::nullopt;
    if (Found->Pitch)
      IsTold[Found->Dimension] = true;
    if (!Found->Widths.empty())
      Axes.push_back(*Found);
  }
  if (llvm::is_contained(IsTold, false))
    return std::nullopt;
  return Axes;
}

std::optional<std::vector<Axis>> findAxes(Function &Body, unsigned Rank,
                                          llvm::ArrayRef<Op *> Accesses) {
  std::optional<Footprint> Where = footprintOf(Body, Rank, Accesses);
  return Where ? axesOf(*Where, Rank) : std::nullopt;
}

std::optional<Stencil> findStencil(Function &Body, unsigned Rank,
                                   llvm::ArrayRef<Op *> Accesses) {
  std::optional<Footprint> Where = footprintOf(Body, Rank, Accesses);
  if (!Where)
    return std::nullopt;
  Stencil Found;
  std::map<std::vector<int64_t>, unsigned> Elements;
  for (size_t I = 0; I < Accesses.size(); ++I) {
    auto &Shift = Found.Shifts.emplace_back(Rank, 0);
    for (auto &[Stride, Each] : Where->Along)
      for (auto [Dimension, Step] : Each[I].Indices)
        Shift[Dimension] =
            llvm::divideFloorSigned(Each[I].Offset, std::abs(Step)) *
            (Step < 0 ? -1 : 1);
    std::vector<int64_t> Rest = {
        static_cast<int64_t>(accessedType(*Accesses[I])->Size)};
    for (auto &[Stride, Each] : Where->Along) {
      for (auto [Dimension, Step] : Each[I].Indices)
        Each[I].Offset -= Step * Shift[Dimension];
      Rest.push_back(Each[I].Offset);
    }
    Found.Elements.push_back(
        Elements.try_emplace(Rest, Elements.size()).first->second);
  }
  std::optional<std::vector<Axis>> Axes = axesOf(*Where, Rank);
  if (!Axes)
    return std::nullopt;
  Found.Axes = *Axes;
  Found.First.resize(Rank + 1);
  for (const auto &[Stride, Each] : Where->Along) {
    Found.First[0].addTerm(Stride, Each[0].Offset);
    for (auto [Dimension, Step] : Each[0].Indices)
      Found.First[Dimension + 1].addTerm(Stride, Step);
  }
  return Found;
}

} // namespace clad
