//===- HiddenFlows.cpp - Derivatives that pass where we cannot follow -----===//

#include "Analysis/HiddenFlows.h"

#include "Analysis/Activity.h"
#include "Analysis/Polynomial.h"
#include "IR/Messages.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/Twine.h"

#include <set>

namespace clad {
using namespace ir;
namespace {

constexpr unsigned Never = UINT_MAX;
constexpr const char *WayOut =
    "; define the function in this file, give it a custom derivative, or mark "
    "it CLAD_NONDIFFERENTIABLE if it has nothing to do with derivatives";

/// When an operation may run, by a clock that stands still inside a loop.
struct Interval {
  unsigned First = Never, Last = 0;
};

/// What a name is made of: the text of literals, and the caller's objects.
using Origins = std::set<std::string>;

bool isText(Value *V) {
  return V->Ty->isPointer() && V->Ty->Element->withoutArrays()->Size == 1;
}

class FlowFinder {
public:
  FlowFinder(Function &Entry, const PointsTo &Mem, const Activity &Act)
      : Entry(Entry), Mem(Mem), Act(Act), VariedFrom(Mem.size(), Never),
        CarriesFrom(Mem.size(), Never), Names(Mem.size()) {}

  HiddenFlows run() {
    unsigned Clock = 0;
    for (Op &O : Entry.Body->Ops)
      number(O, Clock, /*IsFrozen=*/false);
    findVisible();
    while (std::exchange(Changed, false))
      for (Op *O : Calls)
        propagate(*O);
    for (Op *O : Calls)
      if (!O->IsInert || O->Role == Role::Text)
        judge(*O);
    return std::move(Result);
  }

private:
  void number(Op &O, unsigned &Clock, bool IsFrozen) {
    Clock += !IsFrozen;
    for (Block *Inner : O.Regions)
      for (Op &Next : Inner->Ops)
        number(Next, Clock, IsFrozen || O.isLoop());
    note(O, Clock);
    if (O.is(Opcode::Call))
      O.Callee->walkAll([&](Op &Inner) { note(Inner, Clock); });
  }

  void note(Op &O, unsigned Time) {
    if (O.is(Opcode::External) && !O.IsPure && !O.IsCovered &&
        O.Role != Role::Link && !isMessageCall(O)) {
      auto [When, IsNew] = Times.try_emplace(&O);
      if (IsNew)
        Calls.push_back(&O);
      When->second = {std::min(When->second.First, Time), Time};
    }
    bool Stores = isAccess(O) && !O.is(Opcode::Load) &&
                  Act.isVaried(O.operand(O.numOperands() - 1));
    if (Stores || O.isStep() || isParallelStepOrMessage(O))
      for (unsigned Id : Mem.effectsOf(O).Writes)
        if (Act.isVaried(only(Id)))
          lower(VariedFrom[Id], Time);
  }

  static bool isParallelStepOrMessage(const Op &O) {
    return O.Role == Role::Parallel || O.Role == Role::Transfer ||
           isMessageCall(O);
  }

  static ObjectSet only(unsigned Id) {
    ObjectSet One;
    One.set(Id);
    return One;
  }

  void lower(unsigned &Time, unsigned To) {
    Changed |= To < Time;
    Time = std::min(Time, To);
  }

  void findVisible() {
    for (unsigned Id = 0; Id < Mem.size(); ++Id) {
      const MemoryObject &Object = Mem[Id];
      Global *Var =
          Object.Kind == MemoryObject::Variable ? Object.Root->Var : nullptr;
      if (Act.isListed(Id))
        VariedFrom[Id] = 0;
      if (Var && Var->IsExported)
        Exported.set(Id);
      if (Object.isOutside() && Object.Kind != MemoryObject::Foreign &&
          (!Var || Var->IsExported))
        Callers.set(Id);
      if (Object.isOutside() && Object.Kind != MemoryObject::Foreign)
        Names[Id] = {Var ? Var->Spelling : std::to_string(Id)};
    }
    Exported = Mem.closureOf(Exported);
  }

  /// Whether an operand of \p O shows a varied value.
  bool isGivenVaried(Op &O) const {
    if (O.Role != Role::Text && O.Role != Role::Print)
      return !O.IsInert && Act.takesVaried(O);
    // A string may lie beside varied values in a record.
    return llvm::any_of(O.operands(), [&](Value *V) {
      if (!V->Ty->isPointer())
        return V->Ty->isReal() && Act.isVaried(V);
      return (V->Ty->Element->isVoid() ||
              V->Ty->Element->contains(Type::Real) ||
              (isText(V) && decompose(V).Root->Ty->Element->isReal())) &&
             Act.isVaried(Mem.targets(V));
    });
  }

  /// The objects of which \p O may read, or change, the contents or the state.
  ObjectSet touchedBy(Op &O, bool Changes) const {
    ObjectSet Found;
    for (auto [V, Does] : llvm::zip(O.operands(), O.Effects))
      if (Does == Effect::Handle || (Changes ? mayWrite(Does) : mayRead(Does)))
        Found |= Mem.targets(V);
    if (Changes && !O.Results.empty())
      Found |= Mem.targets(O.result());
    // A result may point to whatever its call has seen.
    for (unsigned Id : ObjectSet(Found))
      if (Changes && Mem[Id].Kind == MemoryObject::Variable &&
          Mem[Id].Root->Var->IsConst)
        Found.reset(Id);
    return Found;
  }

  Origins nameIn(const ObjectSet &Objects) const {
    Origins Name;
    for (unsigned Id : Objects)
      Name.insert(Names[Id].begin(), Names[Id].end());
    return Name;
  }

  bool precedes(unsigned Time, Op &O) const {
    return Time <= Times.at(&O).Last;
  }

  bool readsCarrier(Op &O) const {
    for (unsigned Id : touchedBy(O, false))
      if (precedes(CarriesFrom[Id], O))
        return true;
    if (O.Role != Role::Open)
      return false;
    Origins Name = nameIn(Mem.targets(O.operand(O.Imm)));
    return llvm::any_of(Calls, [&](Op *Other) {
      if (Other == &O || Other->Role != Role::Open ||
          nameIn(Mem.targets(Other->operand(Other->Imm))) != Name)
        return false;
      for (unsigned Id : touchedBy(*Other, true))
        if (precedes(CarriesFrom[Id], O))
          return true;
      return false;
    });
  }

  void propagate(Op &O) {
    bool IsGiven = isGivenVaried(O);
    unsigned Time = Times.at(&O).First;
    if (IsGiven && O.Role == Role::Elsewhere && O.Imm)
      Keepers[O.Imm].insert(&O);
    Origins Name =
        O.Role == Role::Text ? nameIn(touchedBy(O, false)) : Origins();
    bool Carries = IsGiven || readsCarrier(O);
    for (unsigned Id : touchedBy(O, true)) {
      if (Carries)
        lower(CarriesFrom[Id], Time);
      for (const std::string &Part : Name)
        Changed |= !Mem[Id].isOutside() && Names[Id].insert(Part).second;
    }
  }

  /// One of \p Objects that may hold a varied value when \p O runs.
  std::optional<unsigned> variedAt(Op &O, const ObjectSet &Objects) const {
    for (unsigned Id : Objects)
      if (precedes(VariedFrom[Id], O) && Act.isVaried(only(Id)))
        return Id;
    return std::nullopt;
  }

  /// Whether it looks like a call that reports, and does no work on memory that
  /// it is not given.
  bool reports(Op &O) const {
    return O.IsReport || (O.Role == Role::Elsewhere && isGivenVaried(O));
  }

  bool takesCallersDescriptor(Op &O) const {
    for (auto [V, Does] : llvm::zip(O.operands(), O.Effects))
      if (Does == Effect::Descriptor && Mem.targets(V).intersects(Callers))
        return true;
    return false;
  }

  /// Whether a result depends on memory of the caller's that code could write.
  bool usesCallersMemory() const {
    for (unsigned Id : Callers)
      if (Act.isUseful(only(Id)) &&
          !(Act.isListed(Id) && Mem[Id].Root->Ty->IsElementConst))
        return true;
    return false;
  }

  void judge(Op &O) {
    std::optional<unsigned> Seen =
        O.Role == Role::Elsewhere ? variedAt(O, Exported) : std::nullopt;
    bool GivesUseful = Act.givesUseful(O);
    if (GivesUseful && readsCarrier(O) && !Result.Refused.empty() &&
        O.Results.empty())
      return; // The destructor of a stream that was refused.
    if (GivesUseful && readsCarrier(O))
      return refuse(O,
                    "it may read back differentiated data that has gone into "
                    "a file, a string or a handle, where derivatives are "
                    "lost; keep that data in memory");
    if ((takesCallersDescriptor(O) && variedAt(O, Callers) &&
         (GivesUseful || (!reports(O) && usesCallersMemory()))) ||
        (llvm::is_contained(O.Effects, Effect::Descriptor) && !reports(O) &&
         variedAt(O, Mem.hidden())))
      return refuse(O, "a handle that it is given may lead to differentiated "
                       "memory" +
                           llvm::Twine(WayOut));
    if (O.Role != Role::Elsewhere)
      return;
    if (GivesUseful && Seen)
      return refuseVariable(O, "read", *Seen);
    for (Op *Keeper : Keepers.lookup(O.Imm))
      if (GivesUseful && Keeper != &O && precedes(Times.at(Keeper).First, O))
        return refuse(O, "it may give back differentiated data that " +
                             Keeper->Spelling + " was given" + WayOut);
    if (Seen || isGivenVaried(O))
      watch(O);
  }

  void watch(Op &O) {
    for (unsigned Id : Exported) {
      if (!Act.isUseful(only(Id)))
        continue;
      Global *Var = Mem[Id].Root ? Mem[Id].Root->Var : nullptr;
      if (Mem[Id].Kind == MemoryObject::Variable && Var->IsConst)
        continue;
      if (Mem[Id].Kind == MemoryObject::Variable && Var->Side == Global::Host &&
          Var->Ty->Size)
        Result.Watched[&O].push_back(Mem[Id].Root);
      else if (!reports(O) && Act.isVaried(only(Id)))
        return refuseVariable(O, "write", Id);
    }
  }

  /// \p Id is an exported variable, or memory that one leads to.
  void refuseVariable(Op &O, const char *Verb, unsigned Id) {
    for (unsigned Start : Exported) {
      Global *Var = Mem[Start].Kind == MemoryObject::Variable
                        ? Mem[Start].Root->Var
                        : nullptr;
      if (Var && Var->IsExported && Mem.closureOf(only(Start)).test(Id))
        return refuse(O, "it is defined in another file, and may " +
                             llvm::Twine(Verb) +
                             " differentiated data through '" + Var->Name +
                             "'; make that variable 'static'" + ", or" +
                             llvm::StringRef(WayOut).drop_front());
    }
  }

  void refuse(Op &O, const llvm::Twine &Why) { Result.Refused[&O] = Why.str(); }

  Function &Entry;
  const PointsTo &Mem;
  const Activity &Act;
  std::vector<Op *> Calls;
  llvm::DenseMap<Op *, Interval> Times;
  /// For each object, the first time at which it may hold a varied value, and
  /// at which unknown code may have put one there in a form of its own.
  std::vector<unsigned> VariedFrom, CarriesFrom;
  std::vector<Origins> Names;
  /// For each other file, the calls that may leave a varied value there.
  llvm::DenseMap<int64_t, llvm::SmallSetVector<Op *, 2>> Keepers;
  /// What other files can reach by name, and what the caller can reach.
  ObjectSet Exported, Callers;
  HiddenFlows Result;
  bool Changed = true;
};

} // namespace

HiddenFlows findHiddenFlows(Function &Entry, const PointsTo &Mem,
                            const Activity &Act) {
  if (!Entry.any([](Op &O) { return O.isUnknown() || O.Role == Role::Text; }))
    return HiddenFlows();
  return FlowFinder(Entry, Mem, Act).run();
}

} // namespace clad
