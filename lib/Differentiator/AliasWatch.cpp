//===- AliasWatch.cpp - Makes a derivative check its aliases at run time --===//

#include "Differentiator/AliasWatch.h"

#include "Analysis/ArgumentAliasing.h"
#include "Analysis/KernelUses.h"
#include "Differentiator/CustomRules/Sites.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace clad {
using namespace ir;
using llvm::formatv;
namespace {

/// As a string literal in the text of an External, where a dollar sign would
/// start an operand.
std::string nameOf(const MemoryObject &Object) {
  Value *Root = Object.Root;
  std::string Name = !Root       ? "an address"
                     : Root->Var ? Root->Var->Name
                                 : Root->Name;
  return '"' + llvm::join(llvm::split(Name, '$'), "\\044") + '"';
}

/// The function that starts a parallel loop checks the names of its buffers.
bool isIteration(const Function &F) { return F.IsInKernel && F.Original; }

bool isParameter(const MemoryObject &Object) {
  return Object.Kind == MemoryObject::Argument && Object.Root->Owner;
}

class Watcher {
public:
  Watcher(Function &Entry, const PointsTo &Mem, const Activity &Act,
          const RuleSites &Rules, Shadows &Shadow, bool Undoes)
      : Entry(Entry), M(Entry.module()), Mem(Mem), Act(Act), Rules(Rules),
        Shadow(Shadow), DropsAtomics(Undoes && !Entry.Original),
        // A derivative of a derivative keeps the first watch. The gradient of a
        // launched kernel must need nothing that the primal cannot repeat.
        IsBlind(Entry.any([](Op &O) { return O.Role == Role::Watch; }) ||
                (Entry.Original && findUnrepeatable(Entry))) {}

  void run(LaunchFacts &Launch) {
    Flows = findAliasFlows(Entry, Mem, Act, DropsAtomics,
                           [&](Op &O) { return canWatch(O); });
    if (Entry.IsKernel)
      keepKernelFlows(Launch);
    else if (!Entry.IsInKernel)
      compareHostPointers();
    if (!IsBlind)
      findSites();
    if (Entry.IsKernel)
      for (const AliasFlow &F : Flows)
        tell(Launch, F);
    if (!Reads.empty())
      insert();
  }

private:
  bool canWatch(Op &O) const {
    return !IsBlind && !O.IsCovered && !Rules.isModel(O);
  }
  bool isRestrict(unsigned Id) const {
    return isParameter(Mem[Id]) &&
           Entry.Params[Mem[Id].Root->position()].IsRestrict;
  }

  /// The name by which the launcher knows the object \p Id, if it can.
  std::optional<LaunchFacts::Name> nameIn(LaunchFacts &Launch, unsigned Id) {
    if (Mem[Id].IsVisible)
      return LaunchFacts::Name{nullptr, placeOf(Mem[Id])};
    return Mem[Id].Kind == MemoryObject::Variable
               ? Launch.nameOf(*Mem[Id].Root->Var)
               : std::nullopt;
  }

  /// A pointer that the kernel loads may be any other, so a flow through it
  /// sends every launch to the general kernel. That is kept for values that
  /// threads hand to each other.
  void keepKernelFlows(LaunchFacts &Launch) {
    llvm::erase_if(Flows, [&](const AliasFlow &F) {
      bool AreArguments = Mem[F.Written].IsVisible && Mem[F.Read].IsVisible;
      // A host program is analysed together with its kernels.
      if (Entry.Original)
        return !AreArguments || Launch.AreDistinct;
      bool From = nameIn(Launch, F.Written).has_value(),
           To = nameIn(Launch, F.Read).has_value();
      return !(From && To) && (!(From || To) || !F.CrossesBarrier ||
                               isRestrict(F.Written) || isRestrict(F.Read));
    });
  }

  void tell(LaunchFacts &Launch, const AliasFlow &F) {
    bool From = Act.isListed(F.Written), To = Act.isListed(F.Read);
    bool MustDiffer = !F.IsDropped && ((F.IsDirect && From != To) ||
                                       (F.IsHidden && !(From && To)));
    Launch.Flows.push_back({nameIn(Launch, F.Written), nameIn(Launch, F.Read),
                            ElementBytes, MustDiffer, F.IsDropped});
  }

  /// Compares the two pointers of each flow that is not watched.
  void compareHostPointers() {
    auto IsKnown = [&](unsigned Id) {
      const MemoryObject &Object = Mem[Id];
      return isParameter(Object) ||
             (Object.Offset && isParameter(Mem[Object.Parent]) &&
              Mem[Object.Parent].Declared->isRecord());
    };
    auto IsPromised = [&](const AliasFlow &F) {
      return isRestrict(F.Written) || isRestrict(F.Read);
    };
    Builder Start(Entry.Body->front());
    for (const AliasFlow &F : Flows) {
      if (!IsKnown(F.Written) || !IsKnown(F.Read) ||
          !(F.IsHidden || (IsPromised(F) && F.IsDirect)))
        continue;
      Op &Check = *Start.inert("", {});
      auto Pointer = [&](const MemoryObject &Object, Value *Root) {
        std::string Text = Root ? appendOperand(Check, Root) : "nullptr";
        if (Object.Offset)
          Text = formatv("clad::detail::pointer_in({0}, {1})", Text,
                         *Object.Offset);
        return Text;
      };
      Check.Text = "clad::detail::check_names(";
      for (unsigned Id : {F.Written, F.Read}) {
        Check.Text += "{" + nameOf(Mem[Id]) + ", ";
        Check.Text += Pointer(Mem[Id], Mem[Id].Root) + ", ";
        Check.Text += Pointer(Mem[Id], Shadow.adjointParameter(Mem[Id].Root));
        Check.Text += Id == F.Read ? "})" : "}, ";
      }
    }
    llvm::erase_if(Flows, IsPromised);
  }

  void findSites() {
    ObjectSet Written, Read, ReadAsAnything;
    for (const AliasFlow &F : Flows) {
      Written.set(F.Written);
      (F.IsDropped ? ReadAsAnything : Read).set(F.Read);
    }
    auto Collect = [&](std::vector<Op *> &Sites, auto Test) {
      Entry.walkAll([&](Op &O) {
        if (isAccess(O) && canWatch(O) && Test(O, Mem.targets(O.operand(0)))) {
          Sites.push_back(&O);
          ElementBytes = std::min(ElementBytes, accessedType(O)->Size);
        }
      });
    };
    Collect(Reads, [&](Op &O, const ObjectSet &Objects) {
      return (Objects.intersects(Read) && readsUseful(O, Mem, Act)) ||
             (Objects.intersects(ReadAsAnything) && O.is(Opcode::Load));
    });
    // A later write under the reader's own name makes an earlier one harmless.
    for (Op *O : Reads)
      Written |= Mem.targets(O->operand(0));
    Collect(Writes, [&](Op &O, const ObjectSet &Objects) {
      if (O.is(Opcode::Load) || !Objects.intersects(Written))
        return false;
      if (O.is(Opcode::Store))
        return accessedType(O)->isReal();
      return writesVaried(O, Act) || !ReadAsAnything.empty();
    });
    if (Writes.empty())
      Reads.clear();
  }

  llvm::StringRef kindOf(Op &Write) const {
    bool HasCopy =
        Entry.IsKernel && Mem.allTargets(Write.operand(0), [](auto &Object) {
          return Object.IsVisible;
        });
    if (Write.is(Opcode::Atomic) && DropsAtomics && !HasCopy)
      return "dropped";
    return writesVaried(Write, Act) ? "varied" : "constant";
  }

  Op *call(Builder B, llvm::StringRef Text, llvm::ArrayRef<Value *> Operands,
           const Type *ResultTy = nullptr) {
    Op *O = B.notify(Text, Operands, ResultTy);
    O->Role = Role::Watch;
    O->Spelling = WatchType;
    O->IsPure = ResultTy != nullptr;
    return O;
  }

  /// Whether \p Access must be watched in this call, or null if always.
  Value *conditionOf(Op &Access, Builder B) {
    if (Entry.IsKernel)
      return call(B, "watch.is_on()", {}, M.boolTy())->result();
    const ObjectSet &Objects = Mem.targets(Access.operand(0));
    if (!Entry.IsInKernel || Access.function() != &Entry)
      return nullptr;
    auto IsNamed = [&](unsigned Id) {
      return isParameter(Mem[Id]) || Mem[Id].Kind == MemoryObject::Variable;
    };
    Value *Any = M.boolean(false);
    for (const AliasFlow &F : Flows) {
      if (!Objects.test(F.Written) && !Objects.test(F.Read))
        continue;
      if (!IsNamed(F.Written) || !IsNamed(F.Read))
        return nullptr;
      auto [First, Second] = std::minmax(F.Written, F.Read);
      Value *&Test = Overlaps[{First, Second}];
      if (!Test)
        Test = call(Builder(Entry.Body->front()),
                    "clad::detail::may_overlap($0, $1)",
                    {Mem[First].Root, Mem[Second].Root}, M.boolTy())
                   ->result();
      Any = B.binary(Opcode::Or, Any, Test);
    }
    return Any;
  }

  /// Puts a call with \p Text before \p Access, and returns all that it added.
  Op *report(Op &Access, const std::string &Text, const std::string &Detail) {
    Value *Pointer = Access.operand(0);
    const ObjectSet &Objects = Mem.targets(Pointer);
    // Memory of the caller's that only holds pointers may have no shadow.
    bool HasShadow = true;
    for (unsigned Id : Objects)
      HasShadow &= !Mem[Id].isOutside() || Act.isListed(Id);
    HasShadow |= Act.hasActiveElement(Access);
    Values Operands = {Pointer, HasShadow ? Shadow.of(Pointer) : Pointer};
    Builder B(&Access);
    Value *Condition = conditionOf(Access, B);
    Op *If = Condition ? B.createIf(Condition) : nullptr;
    Op *Call = call(If ? Builder(If->Regions[0], B.Loc) : B,
                    formatv("watch.{0}($0, $1, {1}, {2}{3})", Text,
                            accessedType(Access)->Size, Detail,
                            nameOf(Mem[Objects.find_first()]))
                        .str(),
                    Operands);
    return If ? If : Call;
  }

  /// The outermost loop around \p Read that has no effects, if there is one.
  Op *repeatableLoop(Op &Read, llvm::DenseMap<Op *, bool> &Known) const {
    Op *Found = nullptr;
    for (Op *L = Read.parentOp(); L; L = L->parentOp()) {
      if (!L->isLoop())
        continue;
      auto [It, IsNew] = Known.try_emplace(L);
      if (IsNew)
        It->second = Mem.effectsOf(*L).isRepeatable() && !L->any([&](Op &O) {
          return !canWatch(O) || O.is(Opcode::Call);
        });
      Found = It->second ? L : Found;
    }
    return Found;
  }

  void insert() {
    using Group = std::pair<std::vector<unsigned>, llvm::StringRef>;
    std::map<Group, size_t> Groups;
    auto GroupOf = [&](Op &Write) {
      Group Key = {{}, kindOf(Write)};
      for (unsigned Id : Mem.targets(Write.operand(0)))
        Key.first.push_back(Id);
      return Groups.try_emplace(Key, Groups.size()).first->second;
    };
    for (Op *O : Writes)
      GroupOf(*O);
    WatchType = Entry.IsKernel ? "clad::detail::grid_watch"
                               : formatv("clad::detail::{0}_watch<{1}, {2}>",
                                         Entry.IsInKernel ? "thread" : "host",
                                         Groups.size(), ElementBytes)
                                     .str();

    llvm::DenseMap<Op *, bool> Repeatable;
    llvm::MapVector<Op *, std::vector<Op *>> ByLoop;
    for (Op *O : Reads)
      ByLoop[repeatableLoop(*O, Repeatable)].push_back(O);
    for (auto &[L, Sites] : ByLoop) {
      std::vector<Op *> Reports;
      for (Op *O : Sites)
        Reports.push_back(report(
            *O, "read", readsUseful(*O, Mem, Act) ? "true, " : "false, "));
      if (!L)
        continue;
      // A copy makes the reports, so that the loop itself can still be
      // replayed.
      Builder B(L);
      if (Entry.IsKernel)
        B.moveToEnd(B.createIf(conditionOf(*Sites[0], B))->Regions[0]);
      ValueMap Map;
      B.clone(*L, Map);
      for (Op *O : Reports)
        O->erase();
    }
    for (Op *O : Writes)
      report(*O,
             formatv("write<{0}, clad::detail::write_kind::{1}>", GroupOf(*O),
                     kindOf(*O)),
             "");
  }

  Function &Entry;
  Module &M;
  const PointsTo &Mem;
  const Activity &Act;
  const RuleSites &Rules;
  Shadows &Shadow;
  bool DropsAtomics, IsBlind;
  std::vector<AliasFlow> Flows;
  std::vector<Op *> Reads, Writes;
  uint64_t ElementBytes = sizeof(double);
  std::string WatchType;
  std::map<std::pair<unsigned, unsigned>, Value *> Overlaps;
};

} // namespace

void watchAliases(Function &Entry, const PointsTo &Mem, const Activity &Act,
                  const RuleSites &Rules, Shadows &Shadow, LaunchFacts &Launch,
                  bool Undoes) {
  // The runtime of a host program follows its buffers by itself, and the
  // launcher keeps overlapping arguments from a tuned kernel.
  if (!Entry.UsesDevice && !Entry.HasDistinctArguments && !isIteration(Entry))
    Watcher(Entry, Mem, Act, Rules, Shadow, Undoes).run(Launch);
}

/// Whether \p Store adds to its element, which leaves the adjoint as it is.
static bool isSum(Op &Store) {
  Op *Sum = Store.operand(1)->Def;
  auto IsOld = [&](Value *V) {
    return V->definedBy(Opcode::Load) && V->Def->operand(0) == Store.operand(0);
  };
  return Sum && (Sum->is(Opcode::Add) || Sum->is(Opcode::Sub)) &&
         (IsOld(Sum->operand(0)) ||
          (Sum->is(Opcode::Add) && IsOld(Sum->operand(1))));
}

void watchSharedAdjoints(Function &Entry, const PointsTo &Mem,
                         const Activity &Act, const RuleSites &Rules,
                         Shadows &Shadow) {
  if (!Entry.IsInKernel || isIteration(Entry))
    return;
  std::vector<Op *> Stores;
  ObjectSet Inputs;
  Entry.walkAll([&](Op &O) {
    if (!isAccess(O) || Rules.isModel(O) || !Act.hasActiveElement(O))
      return;
    if (O.is(Opcode::Load))
      Inputs |= Mem.targets(O.operand(0));
    else if (O.is(Opcode::Store) && !isSum(O))
      Stores.push_back(&O);
  });
  for (Op *O : Stores) {
    Value *Pointer = O->operand(0);
    for (unsigned Id : Mem.targets(Pointer) & Inputs) {
      if (!Act.isListed(Id))
        continue;
      Value *Start = isParameter(Mem[Id]) &&
                             Mem.targets(Pointer).count() == 1 &&
                             O->function() == &Entry
                         ? Mem[Id].Root
                         : Pointer;
      Values Operands = {Start, Shadow.of(Start), Pointer, Shadow.of(Pointer)};
      Builder(O)
          .notify("if (clad::detail::may_share_adjoint($0, $1)) "
                  "clad::detail::claim_adjoint($2, $3, " +
                      nameOf(Mem[Id]) + ")",
                  Operands)
          ->Role = Role::Watch;
      break;
    }
  }
}

} // namespace clad
