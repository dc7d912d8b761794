//===- Plan.cpp - What the launcher reads; see clad/Runtime/Launch/Plan.h -===//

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

/// The first two parts of a plan's code, and their length.
std::pair<std::string, size_t> rangesOf(const Formulas &Code,
                                        const ByteRanges &Ranges) {
  std::string Text = std::to_string(Code.rows().size()) + ",";
  for (const auto &[Kind, Operands] : Code.rows())
    Text += llvm::formatv("\n    clad::detail::plan::{0}, {1}, {2}, {3},",
                          Formulas::nameOf(Kind), Operands[0], Operands[1],
                          Operands[2]);
  Text += "\n    " + std::to_string(Ranges.Pointers.size()) + ",";
  for (const auto &[Place, Row] : Ranges.Pointers)
    Text += llvm::formatv("\n    {0}, {1}, {2}, {3}, {4}, {5},", Place.first,
                          Place.second, Row.Read, Row.Written, Row.Period,
                          Row.Phase);
  return {Text, 2 + 4 * Code.rows().size() + 6 * Ranges.Pointers.size()};
}

/// The primal's pointers whose memory the gradient \p Kernel uses.
std::set<ArgumentPlace> neededBy(Function &Kernel) {
  PointsTo Mem(Kernel);
  std::set<ArgumentPlace> Found;
  for (unsigned Id : Mem.total().Reads | Mem.total().Writes)
    if (Mem[Id].IsVisible && !Mem[Id].IsAdjoint)
      Found.insert(placeOf(Mem[Id]));
  return Found;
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
      : Kernel(Kernel), Selected(Selected), Facts(Facts), Index(&Index),
        Code(Facts.Ranges.Code) {}

  /// What all three kernels need.
  void addEssentials(Function &General) {
    // A host program passes an adjoint in place of a buffer that is gone.
    if (!Kernel.Original && !Facts.IsForward)
      Needed = {neededBy(Kernel), neededBy(General)};
    if (Facts.AreDistinct)
      add("distinct");
    if (Facts.IsForward)
      add("tangents");
    if (Facts.LoadsAdjoints)
      add("loads_adjoints");
    for (const LaunchFacts::Name &Name : Facts.ScratchAdjoints) {
      if (Name.first && !llvm::is_contained(Facts.NamedVariables, Name.first)) {
        add("variable", {static_cast<int64_t>(Name.first->Ty->Size)});
      } else {
        numberOf(Name);
        add("scratch");
      }
    }
    for (const auto &Row : Facts.Pointers)
      numberOf({nullptr, Row.first});
    for (unsigned I = 0; I < Selected.size(); ++I)
      if (Selected[I] && !isBuffer(I))
        add("required",
            {adjointOf(I),
             static_cast<int64_t>(
                 Kernel.Body->Args[adjointOf(I)]->Ty->Element->Size)});
    addFlows();
  }

  void addFlows() {
    constexpr size_t MostFlows = 128;
    bool AreMany = Facts.Flows.size() > MostFlows;
    if (AreMany)
      add("all_flows", {static_cast<int64_t>(Facts.Flows[0].ElementBytes)});
    auto IsArgument = [](const auto &Name) { return Name && !Name->first; };
    for (const LaunchFacts::Flow &F : Facts.Flows)
      if (!AreMany || !IsArgument(F.Written) || !IsArgument(F.Read))
        add("flow", {F.Written ? numberOf(*F.Written) : -1,
                     F.Read ? numberOf(*F.Read) : -1,
                     static_cast<int64_t>(F.ElementBytes),
                     F.MustDiffer + 2 * F.IsDropped});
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
    for (const auto &[Number, Divisor] : Conditions.Divisible)
      combine("divisible", Number, Divisor);
    for (const std::vector<Digit> &Digits : Conditions.Injectivity) {
      std::vector<int64_t> Operands = {static_cast<int64_t>(Digits.size())};
      for (const Digit &D : Digits)
        Operands.insert(Operands.end(),
                        {Code.of(D.Stride, *Index), extentOf(D)});
      add("one_to_one", Operands);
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

  /// Whether a plan has room for it, and for \p More words.
  bool fits(size_t More) const {
    return Code.rows().size() <= Formulas::Capacity &&
           code().second + More <= MostWords;
  }
  /// Its text, and its length.
  std::pair<std::string, size_t> code() const {
    auto [Start, Length] = rangesOf(Code, Facts.Ranges);
    return {Start + Text, Length + Words};
  }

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
  /// Its place among the launcher's buffers, to which it is added if new.
  int64_t numberOf(const LaunchFacts::Name &Name) {
    if (!llvm::is_contained(Listed, Name)) {
      Listed.push_back(Name);
      if (const Global *Var = Name.first)
        add("named", {llvm::find(Facts.NamedVariables, Var) -
                          Facts.NamedVariables.begin(),
                      static_cast<int64_t>(Var->Ty->Size)});
      else
        addPointer(Name.second);
    }
    return llvm::find(Listed, Name) - Listed.begin();
  }

  void addPointer(ArgumentPlace Place) {
    auto [Position, Offset] = Place;
    auto Row = Facts.Pointers.find(Place);
    LaunchFacts::Use U =
        Row == Facts.Pointers.end() ? LaunchFacts::Use() : Row->second;
    // A tangent may be its own primal, if that is only read.
    auto IsNeeded = [&](unsigned Variant) {
      return Facts.IsForward ? U.IsWritten && !Kernel.Original
                             : Needed[Variant].count(Place) != 0;
    };
    add("pointer",
        {Position, Offset,
         Selected[Position] && isBuffer(Position) ? adjointOf(Position) : -1,
         U.IsWritten + 2 * U.IsActive + 4 * U.IsRestrict +
             8 * U.TunedNeedsCopy + 16 * U.GeneralNeedsCopy + 32 * IsNeeded(0) +
             64 * IsNeeded(1)});
  }

  void combine(llvm::StringRef Instruction, const Polynomial &A,
               const Polynomial &B) {
    add(Instruction, {Code.of(A, *Index), Code.of(B, *Index)});
  }

  Formula extentOf(const Digit &D) {
    std::optional<Formula> Least;
    for (const auto &[Limit, Step] : D.Bounds) {
      Formula Whole = Code.of(Limit, *Index);
      Formula Bound =
          Code.make(Formulas::Divide, Whole, Code.of(Step, *Index), 1);
      Least = Least ? Code.make(Formulas::Minimum, *Least, Bound) : Bound;
    }
    return Least.value_or(Formulas::Everything);
  }

  Function &Kernel;
  const std::vector<bool> &Selected;
  const LaunchFacts &Facts;
  const Indices *Index;
  Formulas Code;
  std::string Text;
  size_t Words = 0;
  std::vector<LaunchFacts::Name> Listed;
  /// By the tuned kernel, and by the general one.
  std::array<std::set<ArgumentPlace>, 2> Needed;
};

} // namespace

std::string planOf(llvm::StringRef Name, Function &Tuned, Function &General,
                   const std::vector<bool> &Selected, const LaunchFacts &Facts,
                   const LaunchConditions &Conditions, const Indices &Index,
                   llvm::ArrayRef<int64_t> Summary, const LargeKernel *Large) {
  Assembler Essential(Tuned, Selected, Facts, Index);
  Essential.addEssentials(General);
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
  auto [Code, Words] = (Whole.fits(Summary.size()) ? Whole : Essential).code();
  std::string Variables;
  for (const Global *Var : Facts.NamedVariables)
    Variables += "&" + Var->Spelling + ", ";
  return "__device__ clad::detail::kernel_plan " + Name.str() + " = {" +
         needsOf(Tuned) + ", " + needsOf(General) + ", " +
         llvm::toStringRef(contains(General, Opcode::GridBarrier)).str() +
         ", " + llvm::toStringRef(isRecursive(General)).str() + ", " +
         std::to_string(Words + 1) + ", {" + Variables + "}, {" + Code +
         afterCode(Summary) + "}, " + OfLarge + "};\n";
}

std::string planOf(llvm::StringRef Name, const ByteRanges &Ranges,
                   llvm::ArrayRef<int64_t> Summary) {
  auto [Code, Words] = rangesOf(Ranges.Code, Ranges);
  return "__device__ clad::detail::kernel_plan " + Name.str() +
         " = {{}, {}, false, false, " + std::to_string(Words + 1) + ", {}, {" +
         Code + afterCode(Summary) + "}, {}};\n";
}

} // namespace clad::emit
