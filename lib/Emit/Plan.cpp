//===- Plan.cpp - What the launcher reads; see clad/Runtime/Launch/Plan.h -===//

#include "Analysis/Control.h"
#include "Analysis/SharedLayout.h"
#include "Emit/Emit.h"
#include "Emit/Statements.h"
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
  Kernel.Body->walk([&](Op &O) {
    if (O.Role == Hook)
      Found.push_back(&O);
  });
  // Each was put in front of the one before.
  std::reverse(Found.begin(), Found.end());
  return Found;
}

std::string needsOf(const Variant &Own) {
  Function &Kernel = *Own.Kernel;
  SharedLayout Layout(Kernel);
  bool UsesDepth = Kernel.any(
      [](Op &O) { return O.is(Opcode::Geometry) && O.Imm % 6 == 2; });
  auto IsExact = [](Op &O) { return O.Role == Role::ExactSum; };
  // Whatever follows the loop over blocks adds up what that has summed.
  bool Sums = false;
  std::vector<Op *> Ranges = hooksOf(Kernel, Role::BlockRange);
  Op *Blocks = nullptr;
  Kernel.Body->walk([&](Op &O) {
    if (O.is(Opcode::For) && llvm::is_contained(Ranges, O.operand(2)->Def))
      Blocks = &O;
  });
  for (Op *O = Blocks ? Blocks->next() : nullptr; O && !Sums; O = O->next())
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
  return llvm::formatv("{{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}, "
                       "{10}, {11}, {12}, {13}, {14}, {15}}",
                       contains(Kernel, Opcode::Push), Layout.ExtraBytes,
                       HasWideTwin ? 3 : Layout.MirrorsDynamic,
                       Blocks != nullptr, Room, !UsesDepth && !Room, Sums,
                       Kernel.any(IsExact), Own.LeastThreads, Own.Joined,
                       Own.JoinedAxis, Own.NeedsWholeRows,
                       Own.HasSecondLaunch || Kernel.IsRunTwice, Own.HasOwners,
                       Own.IsGuess, Own.RelayBytes);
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
            const LaunchFacts &Facts)
      : Kernel(Kernel), Selected(Selected), Facts(Facts),
        Code(Facts.Ranges.Code) {}

  /// What all variants need.
  void addEssentials(Function &General) {
    // A host program passes an adjoint in place of a buffer that is gone.
    if (!Kernel.Original && !Facts.IsForward)
      Needed = {neededBy(Kernel), neededBy(General)};
    if (Facts.AreDistinct)
      add("distinct");
    if (Facts.IsForward)
      add("tangents");
    if (Facts.IsBackward)
      add("backward");
    std::map<int64_t, Op *> Textures;
    for (Op *Hook : hooksOf(General, Role::TextureField))
      if (!Hook->numOperands())
        Textures[Hook->Imm] = Hook;
    for (auto [Bit, Hook] : Textures)
      add("texture", {Hook->Data[0], Hook->Data[1], Bit});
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
    for (unsigned I = 0; I < Selected.size() && Facts.IsBackward; ++I)
      if (Selected[I] && isBuffer(I))
        numberOf({nullptr, {I, 0}});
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

  void addReads() {
    for (const auto &[Position, Bytes] : Facts.Reads)
      addCoverage(adjointOf(Position), Bytes);
  }

  void addVariant(unsigned Number, const Variant &Own) {
    add("variant", {Number});
    bool IsTuned = Number == TunedVariant || Number == CautiousVariant;
    for (auto [Axis, Extent] : llvm::enumerate(Facts.Shape))
      if (Extent && IsTuned)
        add("dimension_is", {static_cast<int64_t>(Axis), Extent});
    for (auto [Axis, Extent] : llvm::enumerate(Own.Shape))
      if (Extent)
        add("dimension_is", {static_cast<int64_t>(Axis), Extent});
    for (auto [Position, Constant] : Facts.Constants)
      if (IsTuned)
        add("argument_is", {Position, static_cast<int64_t>(Constant->Ty->Size),
                            bitsOf(*Constant)});
    addConditions(Own.Needs);
    addAlignments(*Own.Kernel);
    addTape(*Own.Kernel);
    addCopies(*Own.Kernel);
    for (Op *O : hooksOf(*Own.Kernel, Role::Wide))
      add("wide", {O->Data[0], O->Data[1], O->Imm, O->Ty->IsBfloat});
    for (unsigned Adjoint : Own.ChangedSeeds)
      add("changes_seed", {Adjoint});
    for (unsigned Adjoint : Own.KeptSeeds)
      add("may_keep_seed", {Adjoint, Own.ClearedSecond.count(Adjoint) != 0});
    for (const auto &[Adjoint, Bytes] : Own.Assigned)
      addCoverage(Adjoint, Bytes);
  }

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

  void addCoverage(int64_t Adjoint, const Coverage &Bytes) {
    add("covers", {Adjoint, Code.copy(Bytes.Bytes, Bytes.Needs.Code),
                   static_cast<int64_t>(Bytes.Needs.All.size())});
    addConditions(Bytes.Needs);
  }

  void addAlignments(Function &Own) {
    PointsTo Mem(Own);
    std::map<int64_t, int64_t> Widths;
    int64_t Bytes = 0;
    Own.Body->walk([&](Op &O) {
      if (!isLane(O) || O.kind<Sharing>() == Sharing::Neighbouring)
        return;
      Bytes += static_cast<int64_t>(accessedType(O)->Size);
      if (O.IsJoined)
        return;
      for (unsigned Id : Mem.targets(O.operand(0))) {
        // A twin of floats is aligned as the adjoint that it is for.
        Op *Twin = Mem[Id].Root->Def;
        int64_t Position = !Twin                      ? Mem[Id].Root->position()
                           : Twin->Role == Role::Wide ? Twin->Data[0]
                                                      : -1;
        if (Position >= static_cast<int64_t>(Selected.size()))
          Widths[Position] =
              std::max(Widths[Position], Twin ? Bytes / 2 : Bytes);
      }
      Bytes = 0;
    });
    for (auto [Position, Width] : Widths)
      add("aligned", {Position, Width});
  }

  /// Counts the records of the loops whose lengths follow from the launch.
  void addTape(Function &Own) {
    if (!contains(Own, Opcode::Push))
      return;
    AccessModel Model(Own);
    Formulas &Sum = Model.Code;
    llvm::DenseMap<int64_t, Op *> Pushes;
    Formula Total = Sum.constant(0);
    Own.Body->walk([&](Op &O) {
      if (O.is(Opcode::Push))
        Pushes[O.Imm] = &O;
      Op *Push = O.is(Opcode::Pop) ? Pushes.lookup(O.Imm) : nullptr;
      if (!Push)
        return;
      int64_t Size = 0;
      for (Value *V : Push->operands())
        Size += static_cast<int64_t>(V->Ty->Size);
      Formula Bytes = Sum.constant(Size);
      for (Op *L = loopAround(*Push); L && !L->Regions[0]->encloses(O.Parent);
           L = loopAround(*L))
        Bytes =
            Sum.make(Formulas::Multiply, Bytes,
                     L->is(Opcode::For)
                         ? Model.Values.of(
                               Model.Index.expand(Loop(*L).iteration()) + 1, {})
                         : Sum.constant(0));
      Total = Sum.make(Formulas::Add, Total, Bytes);
    });
    if (Code.rows().size() + Sum.rows().size() < Formulas::Capacity / 2)
      add("tapes", {Code.copy(Total, Sum)});
  }

  void addCopies(Function &Own) {
    for (Op *Hook : hooksOf(Own, Role::Replica))
      add("replicable", {Hook->Imm, static_cast<int64_t>(Hook->Ty->Size)});
    for (Op *Hook : hooksOf(Own, Role::OpenTable))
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
    auto IsNeeded = [&](unsigned Which) {
      return Facts.IsForward ? U.IsWritten && !Kernel.Original
                             : Needed[Which].count(Place) != 0;
    };
    add("pointer",
        {Position, Offset,
         Selected[Position] && isBuffer(Position) ? adjointOf(Position) : -1,
         U.IsWritten + 2 * U.IsActive + 4 * U.IsRestrict +
             8 * U.TunedNeedsCopy + 16 * U.GeneralNeedsCopy + 32 * IsNeeded(0) +
             64 * IsNeeded(1)});
  }

  void addConditions(const LaunchConditions &Needs) {
    for (const Condition &C : Needs.All) {
      std::vector<int64_t> Operands = {C.Kind,
                                       static_cast<int64_t>(C.Operands.size())};
      for (Formula F : C.Operands)
        Operands.push_back(Code.copy(F, Needs.Code));
      add("holds", Operands);
    }
  }

  Function &Kernel;
  const std::vector<bool> &Selected;
  const LaunchFacts &Facts;

  Formulas Code;
  std::string Text;
  size_t Words = 0;
  std::vector<LaunchFacts::Name> Listed;
  /// By the tuned kernel, and by the general one.
  std::array<std::set<ArgumentPlace>, 2> Needed;
};

} // namespace

std::string planOf(llvm::StringRef Name, const Variants &All,
                   const std::vector<bool> &Selected, const LaunchFacts &Facts,
                   llvm::ArrayRef<int64_t> Summary) {
  Function &General = *All[GeneralVariant].Kernel;
  std::optional<Assembler> Whole(
      std::in_place,
      All[TunedVariant].Kernel ? *All[TunedVariant].Kernel : General, Selected,
      Facts);
  Whole->addEssentials(General);
  // What a plan has no room for is left out.
  auto AddIfItFits = [&](auto Add) {
    Assembler Larger = *Whole;
    Add(Larger);
    bool Fits = Larger.fits(Summary.size());
    if (Fits)
      Whole.emplace(Larger);
    return Fits;
  };
  AddIfItFits([](Assembler &Plan) { Plan.addReads(); });
  Whole->addVariant(GeneralVariant, All[GeneralVariant]);
  std::string Needs = needsOf(All[GeneralVariant]), Variables;
  for (unsigned I = TunedVariant; I < All.size(); ++I) {
    bool IsAdded = All[I].Kernel && AddIfItFits([&](Assembler &Plan) {
                     Plan.addVariant(I, All[I]);
                   });
    Needs += IsAdded ? ",\n    " + needsOf(All[I]) : ", {}";
  }
  for (const Global *Var : Facts.NamedVariables)
    Variables += "&" + Var->Spelling + ", ";
  auto [Code, Words] = Whole->code();
  return llvm::formatv(
      "__device__ clad::detail::kernel_plan {0} = {{\n    "
      "{{{1}}, {2}, {3}, {4}, {9}, {5}, {{{6}}, {{{7}{8}}};\n",
      Name, Needs, contains(General, Opcode::GridBarrier), isRecursive(General),
      Facts.MayTry, Words + 1, Variables, Code, afterCode(Summary),
      General.any([](Op &O) { return O.Role == Role::FiniteCheck; }));
}

std::string planOf(llvm::StringRef Name, const ByteRanges &Ranges,
                   llvm::ArrayRef<int64_t> Summary) {
  auto [Code, Words] = rangesOf(Ranges.Code, Ranges);
  return "__device__ clad::detail::kernel_plan " + Name.str() +
         " = {{}, false, false, false, false, " + std::to_string(Words + 1) +
         ", {}, {" + Code + afterCode(Summary) + "}};\n";
}

} // namespace clad::emit
