//===- Plan.cpp - What the launcher reads; see clad/Runtime/Plan.h --------===//

#include "Analysis/SharedLayout.h"
#include "Emit/Emit.h"
#include "llvm/Support/FormatVariadic.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace clad::emit {
using namespace ir;
namespace {

/// The size of clad::detail::kernel_plan::code, less its end.
constexpr unsigned MostWords = 4095;

bool contains(Function &Entry, Opcode Code) {
  return Entry.any([&](Op &O) { return O.is(Code); });
}

bool isRecursive(Function &Entry) {
  bool Found = false;
  for (Function *F : Entry.reachable())
    F->Body->walk([&](Op &O) {
      Found |=
          O.is(Opcode::Call) && llvm::is_contained(O.Callee->reachable(), F);
    });
  return Found;
}

std::vector<Op *> hooksOf(Function &Kernel, Role Hook) {
  std::vector<Op *> Found;
  // Each was put in front of the one before.
  for (Op &O : llvm::reverse(Kernel.Body->Ops))
    if (O.Role == Hook)
      Found.push_back(&O);
  return Found;
}

std::string needsOf(Function &Kernel) {
  SharedLayout Layout(Kernel);
  bool UsesDepth = Kernel.any(
      [](Op &O) { return O.is(Opcode::Geometry) && O.Imm % 6 == 2; });
  auto IsExact = [](Op &O) { return O.Role == Role::ExactSum; };
  // Whatever follows the loop over blocks adds up what that has summed.
  bool Sums = false;
  for (Op *O = Kernel.Body->yield()->previous();
       O && !Sums &&
       !(O->is(Opcode::For) && O->operand(2)->Def &&
         O->operand(2)->Def->Role == Role::BlockRange);
       O = O->previous())
    Sums = O->any([&](Op &Inner) {
      return Inner.is(Opcode::Accumulate) || IsExact(Inner);
    });
  int64_t Room = 0;
  Kernel.Body->walk([&](Op &O) {
    if (O.Role == Role::Room)
      Room = std::max(Room, O.Imm);
  });
  bool HasWideTwin =
      Kernel.any([](Op &O) { return O.Role == Role::WideShared; });
  return "{" + llvm::toStringRef(contains(Kernel, Opcode::Push)).str() + ", " +
         std::to_string(Layout.ExtraBytes) + ", " +
         std::to_string(HasWideTwin ? 3 : Layout.MirrorsDynamic) + ", " +
         llvm::toStringRef(!hooksOf(Kernel, Role::BlockRange).empty()).str() +
         ", " + std::to_string(Room) + ", " +
         llvm::toStringRef(!UsesDepth && !Room).str() + ", " +
         llvm::toStringRef(Sums).str() + ", " +
         llvm::toStringRef(Kernel.any(IsExact)).str() + "}";
}

std::string afterCode(llvm::ArrayRef<int64_t> Summary) {
  std::string Text = "\n    clad::detail::plan::end";
  for (int64_t Word : Summary)
    Text += ", " + std::to_string(Word);
  return Text;
}

int64_t bitsOf(const Value &Constant) {
  if (!Constant.Ty->isReal())
    return Constant.Int;
  return Constant.Ty->Size == 4
             ? llvm::bit_cast<int32_t>(static_cast<float>(Constant.Real))
             : llvm::bit_cast<int64_t>(static_cast<double>(Constant.Real));
}

class Assembler {
public:
  Assembler(Function &Kernel, const std::vector<bool> &Selected,
            const LaunchFacts &Facts, const Indices &Index)
      : Kernel(Kernel), Selected(Selected), Facts(Facts), Index(&Index) {}

  /// What all three kernels need.
  void addEssentials() {
    if (Facts.AreDistinct)
      add("distinct");
    for (const auto &[Variable, Place] : Facts.ScratchAdjoints) {
      if (Variable) {
        add("variable", {static_cast<int64_t>(Variable->Ty->Size)});
      } else {
        addPointer(Place);
        add("scratch");
      }
    }
    for (const auto &Row : Facts.Pointers)
      if (!llvm::is_contained(Listed, Row.first))
        addPointer(Row.first);
    for (unsigned I = 0; I < Selected.size(); ++I)
      if (Selected[I] && !isBuffer(I))
        add("required", {adjointOf(I)});
  }

  void addWideSums(Function &Variant) {
    Variant.Body->walk([&](Op &O) {
      if (O.Role != Role::Wide)
        return;

      add("wide", {Variant.HasDistinctArguments, O.Data[0], O.Data[1], O.Imm,
                   O.Ty->IsBfloat});
    });
  }

  /// What sends a launch to the general kernel, or refuses it.
  void addChecks(const LaunchConditions &Conditions) {
    for (auto [Axis, Extent] : llvm::enumerate(Facts.Shape))
      if (Extent)
        add("dimension_is", {static_cast<int64_t>(Axis), Extent});
    for (auto [Position, Constant] : Facts.Constants)
      add("argument_is", {Position, static_cast<int64_t>(Constant->Ty->Size),
                          bitsOf(*Constant)});

    addCopies(Kernel);
    for (const auto &[A, B] : Facts.Unequal)
      add("unequal", {numberOf(A), numberOf(B)});
    for (const auto &[Number, Divisor] : Conditions.Divisible)
      combine("divisible", Number, Divisor);
    for (const std::vector<Digit> &Digits : Conditions.OneToOne) {
      for (const Digit &D : Digits)
        push(D);
      add("one_to_one", {static_cast<int64_t>(Digits.size())});
    }
  }

  void addLarge(const LargeKernel &Large) {
    add("large");
    addCopies(*Large.Kernel);
    for (auto [Axis, Extent] : llvm::enumerate(Large.Shape))
      if (Extent)
        add("dimension_is", {static_cast<int64_t>(Axis), Extent});
    Index = Large.Index.get();
    if (Large.AtLeast)
      combine("at_least", Large.AtLeast->first, Large.AtLeast->second);
  }

  /// Sends every launch to the general kernel.
  void addRefusal() { combine("divisible", 1, 0); }

  std::string Text;
  unsigned Words = 0;

private:
  void add(llvm::StringRef Instruction, llvm::ArrayRef<int64_t> Operands = {}) {
    Text += "\n    clad::detail::plan::" + Instruction.str() + ",";
    for (int64_t Operand : Operands)
      Text += " " + std::to_string(Operand) + ",";
    Words += 1 + Operands.size();
  }

  void addCopies(Function &Variant) {
    for (Op *Hook : hooksOf(Variant, Role::Replica))
      add("replicable", {Hook->Imm, static_cast<int64_t>(Hook->Ty->Size)});
    for (Op *Hook : hooksOf(Variant, Role::OpenTable))
      add("table", {Hook->Imm});
  }

  bool isBuffer(unsigned Position) const {
    return Kernel.Body->Args[Position]->Ty->isPointer() &&
           !Kernel.Params[Position].IsByValue;
  }
  int64_t adjointOf(unsigned Position) const {
    return Selected.size() +
           std::count(Selected.begin(), Selected.begin() + Position, true);
  }
  int64_t numberOf(ArgumentPlace Place) const {
    return llvm::find(Listed, Place) - Listed.begin();
  }

  void addPointer(ArgumentPlace Place) {
    auto [Position, Offset] = Place;
    auto Row = Facts.Pointers.find(Place);
    LaunchFacts::Use U =
        Row == Facts.Pointers.end() ? LaunchFacts::Use() : Row->second;
    add("pointer",
        {Position, Offset,
         Selected[Position] && isBuffer(Position) ? adjointOf(Position) : -1,
         U.IsWritten + 2 * U.IsActive + 4 * U.IsRestrict +
             8 * U.TunedNeedsCopy + 16 * U.GeneralNeedsCopy});
    Listed.push_back(Place);
  }

  void combine(llvm::StringRef Instruction, const Polynomial &A,
               const Polynomial &B) {
    push(A);
    push(B);
    add(Instruction);
  }

  void pushVariable(unsigned Number) {
    const IndexVariable &V = (*Index)[Number];
    if (V.Kind == IndexVariable::Extent)
      return add("dimension", {Number - 6});
    if (V.Kind == IndexVariable::Quotient)
      return combine("divide_up", V.Dividend - V.Divisor + 1, V.Divisor);
    auto Bytes = static_cast<int64_t>(V.Source->Ty->Size);
    add("argument",
        {V.Position, V.Offset, V.Source->Ty->IsSigned ? -Bytes : Bytes});
  }

  void push(const Polynomial &P) {
    if (P.Terms.empty())
      add("constant", {0});
    for (auto [I, Term] : llvm::enumerate(P.Terms)) {
      bool HasFactor = Term.second != 1 || Term.first.empty();
      if (HasFactor)
        add("constant", {Term.second});
      for (unsigned Number : Term.first) {
        pushVariable(Number);
        if (std::exchange(HasFactor, true))
          add("multiply");
      }
      if (I)
        add("add");
    }
  }

  void push(const Digit &D) {
    push(D.Stride);
    if (D.Bounds.empty())
      add("constant", {INT64_MAX});
    for (auto [I, Bound] : llvm::enumerate(D.Bounds)) {
      if (Bound.second == 1)
        push(Bound.first);
      else
        combine("divide_up", Bound.first, Bound.second);
      if (I)
        add("minimum");
    }
  }

  Function &Kernel;
  const std::vector<bool> &Selected;
  const LaunchFacts &Facts;
  const Indices *Index;
  std::vector<ArgumentPlace> Listed;
};

} // namespace

std::string planOf(llvm::StringRef Name, Function &Tuned, Function &General,
                   const std::vector<bool> &Selected, const LaunchFacts &Facts,
                   const LaunchConditions &Conditions, const Indices &Index,
                   llvm::ArrayRef<int64_t> Summary, const LargeKernel *Large) {
  Assembler Essential(Tuned, Selected, Facts, Index);
  Essential.addEssentials();
  Essential.addWideSums(Tuned);
  Essential.addWideSums(General);
  Assembler Whole = Essential;
  Whole.addChecks(Conditions);
  std::string OfLarge = "{}";
  if (Large) {
    Whole.addLarge(*Large);
    OfLarge = llvm::formatv("{{{0}, {1}, {2}, {3}, {4}, {5}}",
                            needsOf(*Large->Kernel), Large->LeastThreads,
                            Large->Joined, Large->JoinedAxis,
                            Large->NeedsWholeRows, Large->ClearsLater);
  }
  Essential.addRefusal();
  const Assembler &Chosen =
      Whole.Words + Summary.size() <= MostWords ? Whole : Essential;
  return "__device__ clad::detail::kernel_plan " + Name.str() + " = {" +
         needsOf(Tuned) + ", " + needsOf(General) + ", " +
         llvm::toStringRef(contains(General, Opcode::GridBarrier)).str() +
         ", " + llvm::toStringRef(isRecursive(General)).str() + ", " +
         std::to_string(Chosen.Words + 1) + ", {" + Chosen.Text +
         afterCode(Summary) + "}, " + OfLarge + "};\n";
}

std::string planOf(llvm::StringRef Name, llvm::ArrayRef<int64_t> Summary) {
  return "__device__ clad::detail::kernel_plan " + Name.str() +
         " = {{}, {}, false, false, 1, {" + afterCode(Summary) + "}, {}};\n";
}

} // namespace clad::emit
