//===- Control.cpp - Facts about branches and loops -----------------------===//

#include "Analysis/Control.h"

#include "Analysis/Polynomial.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

namespace clad {
using namespace ir;

static Value *yielded(Value *IfResult, bool Then) {
  return IfResult->Def->Regions[!Then]->yield()->operand(IfResult->position());
}

void assume(Value *Condition, bool Truth, Facts &Known) {
  // Beyond this, each test of a long chain would list all those before it.
  constexpr unsigned MostFacts = 128;
  if (!Known.insert({Condition, Truth}).second || !Condition->Def ||
      Known.size() > MostFacts)
    return;
  Op &O = *Condition->Def;
  if (O.is(Opcode::Not)) {
    assume(O.operand(0), !Truth, Known);
  } else if (O.is(Truth ? Opcode::And : Opcode::Or)) {
    assume(O.operand(0), Truth, Known);
    assume(O.operand(1), Truth, Known);
  } else if (O.is(Opcode::If)) {
    for (bool Then : {true, false}) {
      if (yielded(Condition, !Then)->is(!Truth)) {
        assume(O.operand(0), Then, Known);
        assume(yielded(Condition, Then), Truth, Known);
      }
    }
  }
}

Facts factsAt(const Op &O) {
  Facts Known;
  for (const Op *Inner = &O; Op *Outer = Inner->parentOp(); Inner = Outer)
    if (Outer->is(Opcode::If))
      assume(Outer->operand(0), Inner->Parent == Outer->Regions[0], Known);
  return Known;
}

Opcode negated(Opcode Code) {
  if (Code == Opcode::Eq || Code == Opcode::Ne)
    return Code == Opcode::Eq ? Opcode::Ne : Opcode::Eq;
  if (Code == Opcode::Lt || Code == Opcode::Ge)
    return Code == Opcode::Lt ? Opcode::Ge : Opcode::Lt;
  return Code == Opcode::Le ? Opcode::Gt : Opcode::Le;
}

Opcode swapped(Opcode Code) {
  if (Code == Opcode::Lt || Code == Opcode::Gt)
    return Code == Opcode::Lt ? Opcode::Gt : Opcode::Lt;
  if (Code == Opcode::Le || Code == Opcode::Ge)
    return Code == Opcode::Le ? Opcode::Ge : Opcode::Le;
  return Code;
}

bool isUpward(Opcode Test) { return Test == Opcode::Lt || Test == Opcode::Le; }

bool isBlockBarrier(const Op &O) {
  return O.is(Opcode::Barrier) || O.is(Opcode::GridBarrier);
}

bool isSpeculatable(const Op &O) {
  if (!O.isPure() || O.is(Opcode::External))
    return false;
  bool Divides =
      (O.is(Opcode::Div) || O.is(Opcode::Rem)) && O.result()->Ty->isInt();
  if (!Divides && !O.is(Opcode::Iterations))
    return true;
  Value *Divisor = O.operand(O.numOperands() - 1);
  if (Op *Extent = stripConversions(Divisor)->definedBy(Opcode::Geometry))
    return Extent->kind<Geometry>() >= Geometry::BlockDimX;
  return Divisor->isConstant() && Divisor->Int > 0;
}

Op *loopAround(const Op &O) {
  Op *Outer = O.parentOp();
  return !Outer || Outer->isLoop() ? Outer : loopAround(*Outer);
}

Op *outermostLoop(const Op &O) {
  Op *Found = nullptr;
  for (Op *L = loopAround(O); L; L = loopAround(*L))
    Found = L;
  return Found;
}

bool isInLoop(const Op &O) { return loopAround(O) != nullptr; }

bool isInvariant(Value *V, const Op &O) {
  return llvm::none_of(O.Regions,
                       [&](Block *B) { return B->encloses(V->block()); });
}

static bool planHoist(Value *V, Op &Position, llvm::SmallVector<Op *> &Plan) {
  constexpr unsigned MostOps = 64;
  Block *Home = V->block();
  if (!Home || llvm::is_contained(Plan, V->Def))
    return true;
  if (Home->encloses(Position.Parent)) {
    if (!V->Def)
      return true;
    // Look both ways, so that the cost is that of the shorter distance.
    Op *Anchor = Position.ancestorIn(Home), *Up = Anchor, *Down = Anchor;
    while (Down && Down != V->Def) {
      Up = Up ? Up->previous() : nullptr;
      if (Up == V->Def)
        return true;
      Down = Down->next();
    }
    if (!Down)
      return true;
  }
  if (!V->Def || !isSpeculatable(*V->Def) || Plan.size() > MostOps)
    return false;
  for (Value *Operand : V->Def->operands())
    if (!planHoist(Operand, Position, Plan))
      return false;
  Plan.push_back(V->Def);
  return true;
}

bool hoistBefore(Value *V, Op &Position) {
  llvm::SmallVector<Op *> Plan;
  if (!planHoist(V, Position, Plan))
    return false;
  for (Op *O : Plan)
    O->moveBefore(&Position);
  return true;
}

/// \p V, with the choices that \p Known decides looked through.
static Value *decide(Value *V, const Facts &Known) {
  while (V->definedBy(Opcode::Select) || V->definedBy(Opcode::If)) {
    const auto *Fact = Known.find(V->Def->operand(0));
    if (Fact == Known.end())
      break;
    V = V->Def->is(Opcode::If) ? yielded(V, Fact->second)
                               : V->Def->operand(Fact->second ? 1 : 2);
  }
  return V;
}

/// What holds at the end of each iteration but the last.
static Facts factsIfContinuing(Op &L) {
  Facts Known;
  if (L.is(Opcode::While))
    assume(Loop(L).next(0), true, Known);
  return Known;
}

std::optional<Induction> inductionOf(Op &L, unsigned Carried) {
  Loop View(L);
  Value *Current = View.current(Carried);
  const Type *Ty = Current->Ty;
  if (!Ty->isPointer() && !(Ty->isInt() && Ty->Size >= 4))
    return std::nullopt;
  Value *Next = decide(View.next(Carried), factsIfContinuing(L));
  Op *O = stripConversions(Next, Ty->Size)->Def;
  if (!O || O->numOperands() != 2 || !O->isPure())
    return std::nullopt;
  Value *Old = O->operand(0), *Step = O->operand(1);
  if ((O->is(Opcode::Add) || O->is(Opcode::Mul)) && !isInvariant(Step, L))
    std::swap(Old, Step);
  if (stripConversions(Old, Ty->Size) != Current || !isInvariant(Step, L))
    return std::nullopt;

  Induction Found{O->Code, Step, O->Ty, Next == View.next(Carried)};
  if (O->is(Opcode::Add) || O->is(Opcode::Sub) || O->is(Opcode::Index))
    return Found;
  if (Old != Current || !Step->isConstant() || Step->Int <= 0)
    return std::nullopt;
  if (O->is(Opcode::Shl) || O->is(Opcode::Shr))
    return Found;
  if (!(O->is(Opcode::Mul) || O->is(Opcode::Div)) ||
      !llvm::isPowerOf2_64(Step->Int))
    return std::nullopt;
  Found.Step = L.module().constant(Ty, llvm::Log2_64(Step->Int));
  if (O->is(Opcode::Mul) || !Ty->IsSigned)
    Found.Code = O->is(Opcode::Mul) ? Opcode::Shl : Opcode::Shr;
  return Found;
}

llvm::SmallVector<CounterTest> counterTestsOf(Op &While) {
  Loop View(While);
  Facts Known = factsIfContinuing(While);
  llvm::SmallVector<CounterTest> Found;
  for (auto [Fact, Truth] : Known) {
    Op *Test = Fact->Def;
    if (!Test || !Test->isComparison() || !Test->operand(0)->Ty->isInt())
      continue;
    auto Decided = [&](Value *V) {
      return stripConversions(decide(stripConversions(V), Known));
    };
    for (unsigned I = 1; I < View.size(); ++I)
      if (Decided(Test->operand(0)) == Decided(View.next(I)))
        Found.push_back(
            {I, Truth ? Test->Code : negated(Test->Code), Test->operand(1)});
  }
  return Found;
}

Value *Induction::at(Builder &B, Value *Initial, Value *Iteration) const {
  Module &M = B.module();
  const Type *Ty = Initial->Ty;
  auto Total = [&](const Type *In) {
    return B.mul(B.convert(Iteration, In), B.convert(Step, In));
  };
  if (Code == Opcode::Index)
    return B.index(Initial, Total(M.intTy(64)), Element);
  if (Code == Opcode::Add || Code == Opcode::Sub) {
    // Wrapping arithmetic, as the total may overflow where no partial sum does.
    const Type *In = Step->isConstant() ? Ty : M.intTy(Ty->bits(), false);
    return B.convert(B.binary(Code, B.convert(Initial, In), Total(In)), Ty);
  }
  Value *Count = Total(Iteration->Ty);
  Value *Most = B.constantLike(Count, Ty->bits() - 1);
  Value *Safe = B.math("min", {Count, Most});
  bool IsPlain =
      Code == Opcode::Div && Initial->isConstant() && Initial->Int >= 0;
  if (IsPlain || (Code == Opcode::Shr && Ty->IsSigned))
    return B.binary(Opcode::Shr, Initial, Safe);
  Value *Zero = M.constant(Ty, 0), *Shifted = nullptr;
  if (Code == Opcode::Div) {
    const Type *Unsigned = M.intTy(Ty->bits(), false);
    Value *IsNegative = B.binary(Opcode::Lt, Initial, Zero);
    auto WithSign = [&](Value *V) {
      return B.select(IsNegative, B.unary(Opcode::Neg, V), V);
    };
    Value *Size = WithSign(B.convert(Initial, Unsigned));
    Shifted = B.convert(WithSign(B.binary(Opcode::Shr, Size, Safe)), Ty);
  } else {
    Shifted = B.binary(Code, Initial, Safe);
  }
  return B.select(B.binary(Opcode::Le, Count, Most), Shifted, Zero);
}

namespace {
/// Bounds on an integer, both included. Far ones stand for none.
struct Range {
  static constexpr int64_t Far = 1 << 24;
  int64_t Low = -Far, High = Far;

  static Range of(int64_t Low, int64_t High) {
    auto IsFar = [](int64_t N) { return N <= -Far / 2 || N >= Far / 2; };
    return {IsFar(Low) ? -Far : Low, IsFar(High) ? Far : High};
  }
};
} // namespace

static Range rangeOf(Value *V, unsigned Depth = 0);

/// The values that a counter takes, from \p First for as long as it passes.
static Range counterRange(Value *First, Opcode Test, Value *Bound,
                          unsigned Depth) {
  Range From = rangeOf(First, Depth), To = rangeOf(Bound, Depth);
  if (isUpward(Test))
    return Range::of(From.Low, To.High - (Test == Opcode::Lt));
  return Range::of(To.Low + (Test == Opcode::Gt), From.High);
}

static Range signedRangeOf(Value *V, unsigned Depth) {
  if (V->isConstant())
    return Range::of(V->Int, V->Int);
  if (Op *L = V->Owner ? V->Owner->Parent : nullptr)
    if (L->is(Opcode::For) && V == Loop(*L).variable())
      return counterRange(L->operand(0), L->kind<Opcode>(), L->operand(1),
                          Depth);
  Op *O = V->Def;
  if (O && O->is(Opcode::Convert) && stripConversions(V) != V)
    return rangeOf(O->operand(0), Depth);
  if (!O || O->numOperands() != 2 || !O->isPure())
    return {};
  Range A = rangeOf(O->operand(0), Depth), B = rangeOf(O->operand(1), Depth);
  auto IsBounded = [](Range R) {
    return R.Low > -Range::Far && R.High < Range::Far;
  };
  if (O->is(Opcode::Add) && IsBounded(A) && IsBounded(B))
    return Range::of(A.Low + B.Low, A.High + B.High);
  if (O->is(Opcode::Sub) && IsBounded(A) && IsBounded(B))
    return Range::of(A.Low - B.High, A.High - B.Low);
  if (O->is(Opcode::Rem) && B.Low > 0 && IsBounded(B))
    return Range::of(A.Low >= 0 ? 0 : 1 - B.High, B.High - 1);
  if (O->is(Opcode::And) && B.Low >= 0)
    return Range::of(0, B.High);
  if (O->is(Opcode::Math) && O->Text == "min")
    return {std::min(A.Low, B.Low), std::min(A.High, B.High)};
  if (O->is(Opcode::Math) && O->Text == "max")
    return {std::max(A.Low, B.Low), std::max(A.High, B.High)};
  return {};
}

static Range rangeOf(Value *V, unsigned Depth) {
  constexpr unsigned MaxDepth = 8;
  if (Depth > MaxDepth || !V->Ty->isInt() || V->Ty->Size < 4)
    return {};
  Range R = signedRangeOf(V, Depth + 1);
  return V->Ty->IsSigned || R.Low >= 0 ? R : Range{0, Range::Far};
}

static std::optional<uint64_t> countWithin(Range R, Value *Step) {
  if (R.Low == -Range::Far || R.High == Range::Far)
    return std::nullopt;
  int64_t Stride = Step->isConstant() ? std::max<int64_t>(Step->Int, 1) : 1;
  return R.High < R.Low ? 0 : (R.High - R.Low) / Stride + 1;
}

std::optional<uint64_t> constantIterations(Op &L) {
  if (!L.is(Opcode::For) || !L.operand(0)->isConstant() ||
      !L.operand(1)->isConstant() || !L.operand(2)->isConstant())
    return std::nullopt;
  return maxIterations(L);
}

/// Whether \p V is an extent of the block, or a part of one.
static bool isWithinBlock(Value *V) {
  Op *O = stripConversions(V)->Def;
  if (O && (O->is(Opcode::Div) || O->is(Opcode::Shr)))
    return O->operand(1)->isConstant() && O->operand(1)->Int > 0 &&
           isWithinBlock(O->operand(0));
  return O && O->is(Opcode::Geometry) &&
         O->kind<Geometry>() >= Geometry::BlockDimX &&
         O->kind<Geometry>() <= Geometry::BlockDimZ;
}

/// Whether a counter halves or doubles between 1 and such an extent.
static bool climbsTree(const Induction &Counter, Value *First, Opcode Test,
                       Value *Bound) {
  if (!Counter.Step->isConstant() || Counter.Step->Int < 1)
    return false;
  if (Counter.Code == Opcode::Shl)
    return isUpward(Test) && First->is(1) && Counter.Step->is(1) &&
           isWithinBlock(Bound);
  return (Counter.Code == Opcode::Shr || Counter.Code == Opcode::Div) &&
         isWithinBlock(First) && Bound->isConstant() &&
         (Test == Opcode::Ne   ? Bound->is(0)
          : Test == Opcode::Gt ? Bound->Int >= 0
                               : Test == Opcode::Ge && Bound->Int > 0);
}

std::optional<uint64_t> maxIterations(Op &L) {
  constexpr uint64_t TreeLevels = 11;
  if (L.is(Opcode::For))
    return countWithin(
        counterRange(L.operand(0), L.kind<Opcode>(), L.operand(1), 0),
        L.operand(2));
  // A counted loop with a break: the test of the counter is part of the whole.
  for (auto [Carried, Test, Bound] : counterTestsOf(L)) {
    std::optional<Induction> Counter = inductionOf(L, Carried);
    if (Counter && climbsTree(*Counter, Loop(L).initial(Carried), Test, Bound))
      return TreeLevels;
    if (!isUpward(Test) || !Counter || Counter->Code != Opcode::Add ||
        !Counter->Step->isConstant() || Counter->Step->Int <= 0)
      continue;
    Range R = counterRange(Loop(L).initial(Carried), Test, Bound, 0);
    if (std::optional<uint64_t> Count = countWithin(R, Counter->Step))
      return std::max<uint64_t>(*Count, 1);
  }
  return std::nullopt;
}

unsigned sizeOf(Block &B) {
  unsigned Count = 0;
  B.walk([&](Op &) { ++Count; });
  return Count;
}

Value *iterationsOf(Builder &B, Op &For, const ValueMap &Map) {
  Op *Count =
      B.create(Opcode::Iterations,
               {Map(For.operand(0)), Map(For.operand(1)), Map(For.operand(2))},
               Loop(For).trips()->Ty);
  Count->Imm = For.Imm;
  return Builder::folded(Count);
}

Value *variableAt(Builder &B, Op &For, Value *First, Value *Iteration) {
  return B.binary(isUpward(For.kind<Opcode>()) ? Opcode::Add : Opcode::Sub,
                  First, B.mul(Iteration, For.operand(2)));
}

} // namespace clad
