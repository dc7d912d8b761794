//===- ArgumentAliasing.cpp - One element under two names -----------------===//

#include "Analysis/ArgumentAliasing.h"

#include "IR/ParallelLoop.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

#include <set>

namespace clad {
using namespace ir;

bool writesVaried(const Op &O, const Activity &Act) {
  return !O.is(Opcode::Load) && accessedType(O)->isReal() &&
         Act.isVaried(O.operand(O.numOperands() - 1));
}

bool readsUseful(const Op &O, const PointsTo &Mem, const Activity &Act) {
  if (O.is(Opcode::Store) || !accessedType(O)->isReal())
    return false;
  // A sum passes on what the element held.
  return O.is(Opcode::Load) ? Act.isUseful(O.result())
                            : Act.isUseful(Mem.targets(O.operand(0)));
}

/// Whether each iteration of \p L may repeat the access \p O on one element.
static bool repeatsIn(Op &O, Op &L) {
  llvm::SetVector<Value *> Sources;
  Sources.insert(O.operand(0));
  for (size_t I = 0; I < Sources.size(); ++I)
    if (Op *Def = Sources[I]->Def)
      Sources.insert_range(Def->operands());
  return llvm::none_of(Sources, [&](Value *V) {
    return V->Owner && V->Owner->Parent == &L && V->Ty->isInt();
  });
}

static ObjectSet only(unsigned Id) {
  ObjectSet One;
  One.set(Id);
  return One;
}

namespace {

/// When each object is first written and last read, in program order.
class Timeline {
public:
  /// The earliest times at which a read may follow a write.
  struct Writes {
    unsigned Direct = UINT_MAX;
    /// Counting loops that repeat it on one element, or any loop.
    unsigned Likely = UINT_MAX, Possible = UINT_MAX;
  };
  struct Object {
    Writes Watched, Hidden, Atomic;
    /// The latest times of its useful reads, and of all reads.
    unsigned WatchedRead = 0, HiddenRead = 0, AnyRead = 0;
    bool TakesVaried = false;
  };
  std::vector<Object> Objects;

  /// Without \p Act, every value counts as varied and useful.
  Timeline(Function &Entry, const PointsTo &Mem, const Activity *Act,
           WatchTest CanWatch)
      : Objects(Mem.size()), Mem(Mem), Act(Act), CanWatch(CanWatch) {
    Entry.Body->walk([&](Op &O) {
      Times[&O] = ++Clock;
      if (O.isBarrier())
        Barriers.push_back(Clock);
      if (O.is(Opcode::Call))
        O.Callee->walkAll([&](Op &Inner) { add(Inner, O); });
      else
        add(O, O);
    });
  }

  bool hasBarrier(unsigned From, unsigned To) const {
    auto Next = llvm::lower_bound(Barriers, From);
    return Next != Barriers.end() && *Next < To;
  }

private:
  /// \p Place is \p O, or the call that leads to it.
  void add(Op &O, Op &Place) {
    if (isParallelStep(O))
      return addParallelStep(O, Place);
    if (!isAccess(O) || O.IsCovered)
      return;
    bool IsWatched = CanWatch(O), IsReal = accessedType(O)->isReal();
    bool IsUseful =
        Act ? readsUseful(O, Mem, *Act) : IsReal && O.is(Opcode::Load);
    for (unsigned Id : Mem.targets(O.operand(0))) {
      if (!Mem[Id].isOutside())
        continue;
      Object &Own = Objects[Id];
      if (IsUseful)
        (IsWatched ? Own.WatchedRead : Own.HiddenRead) = Clock;
      if (O.is(Opcode::Load)) {
        Own.AnyRead = IsWatched ? Clock : Own.AnyRead;
        continue;
      }
      if (IsReal)
        addWrite(IsWatched ? Own.Watched : Own.Hidden, O, Place);
      if (O.is(Opcode::Atomic) && IsWatched)
        addWrite(Own.Atomic, O, Place);
      Own.TakesVaried |= !Act || writesVaried(O, *Act);
    }
  }

  void addParallelStep(Op &O, Op &Place) {
    auto Does = Mem.effectsOf(O);
    for (unsigned Id : Does.Reads)
      if (!Act || Act->isUseful(only(Id)))
        Objects[Id].HiddenRead = Clock;
    for (unsigned Id : Does.Writes) {
      addWrite(Objects[Id].Hidden, O, Place);
      Objects[Id].TakesVaried |= !Act || Act->isVaried(only(Id));
    }
  }

  void addWrite(Writes &W, Op &O, Op &Place) {
    unsigned Next = &O == &Place ? Clock + 1 : Clock;
    W = {std::min(W.Direct, Clock + 1), std::min(W.Likely, Next),
         std::min(W.Possible, Next)};
    for (Op *L = Place.parentOp(); L; L = L->parentOp()) {
      if (!L->isLoop())
        continue;
      W.Possible = std::min(W.Possible, Times[L]);
      if (Times[L] < W.Likely &&
          (&O != &Place || !isAccess(O) || repeatsIn(O, *L)))
        W.Likely = Times[L];
    }
  }

  const PointsTo &Mem;
  const Activity *Act;
  WatchTest CanWatch;
  unsigned Clock = 0;
  llvm::DenseMap<Op *, unsigned> Times;
  std::vector<unsigned> Barriers;
};

} // namespace

/// The pairs of objects of \p Entry that one iteration of a parallel loop may
/// write and then read.
static std::set<std::pair<unsigned, unsigned>>
flowsInParallelBodies(Function &Entry, const PointsTo &Mem) {
  std::set<std::pair<unsigned, unsigned>> Pairs;
  Entry.walkAll([&](Op &O) {
    if (O.Role != Role::Parallel || !isParallelStep(O))
      return;
    ParallelLoop L(O);
    PointsTo Inner(L.body());
    Timeline Order(L.body(), Inner, nullptr, [](Op &) { return false; });
    auto OfHost = [&](unsigned Id) {
      Value *Root = Inner[Id].Root;
      return Inner[Id].Kind == MemoryObject::Argument && Root->Owner
                 ? Mem.targets(L.argument(Root->position() - L.rank()))
                 : ObjectSet();
    };
    for (auto [From, Writer] : llvm::enumerate(Order.Objects))
      for (auto [To, Reader] : llvm::enumerate(Order.Objects))
        if (Reader.HiddenRead >= Writer.Hidden.Likely)
          for (unsigned Written : OfHost(From))
            for (unsigned Read : OfHost(To))
              Pairs.insert({Written, Read});
  });
  return Pairs;
}

/// Whether the two find their adjoints in ways that agree by construction.
static bool shareAdjoints(unsigned A, unsigned B, const PointsTo &Mem,
                          const Activity &Act, bool IsKernel) {
  auto IsScratch = [&](unsigned Id) {
    return !Act.isListed(Id) && Act.hasActiveElement(only(Id), false) &&
           (!IsKernel || Mem[Id].IsVisible);
  };
  // A listed table of pointers comes with a table of adjoints that matches it.
  auto IsInTable = [&](unsigned Id) {
    return Mem[Id].Kind == MemoryObject::Nested && !Mem[Id].Offset;
  };
  return (IsScratch(A) && IsScratch(B)) ||
         (Act.isListed(A) && Act.isListed(B) && Mem[A].Root == Mem[B].Root &&
          (IsInTable(A) || IsInTable(B)));
}

std::vector<AliasFlow> findAliasFlows(Function &Entry, const PointsTo &Mem,
                                      const Activity &Act, bool DropsAtomics,
                                      WatchTest CanWatch) {
  Timeline Order(Entry, Mem, &Act, CanWatch);
  auto InBodies = flowsInParallelBodies(Entry, Mem);
  std::vector<AliasFlow> Flows;
  for (unsigned W : Mem.total().Writes) {
    const Timeline::Object &From = Order.Objects[W];
    for (unsigned R : Mem.aliasesOf(only(W))) {
      if (R == W || Mem[W].IsAdjoint)
        continue;
      const Timeline::Object &To = Order.Objects[R];
      // The launcher points all arguments at the copy that an atomic is made
      // on.
      if (DropsAtomics && To.AnyRead >= From.Atomic.Possible &&
          !(Entry.IsKernel && Mem[W].IsVisible && Mem[R].IsVisible))
        Flows.push_back({W, R, To.AnyRead >= From.Atomic.Direct,
                         Order.hasBarrier(From.Atomic.Direct, To.AnyRead),
                         false, true});

      ObjectSet Read = only(R);
      if (!(From.TakesVaried || Act.isVaried(Read)) ||
          shareAdjoints(W, R, Mem, Act, Entry.IsKernel))
        continue;
      unsigned First = std::min(From.Watched.Direct, From.Hidden.Direct);
      unsigned Last = std::max(To.WatchedRead, To.HiddenRead);
      bool IsHidden = Last >= From.Hidden.Likely ||
                      To.HiddenRead >= From.Watched.Likely ||
                      (InBodies.count({W, R}) && Act.isUseful(Read));
      if (IsHidden || To.WatchedRead >= From.Watched.Possible)
        Flows.push_back(
            {W, R, Last >= First, Order.hasBarrier(First, Last), IsHidden});
    }
  }
  return Flows;
}

} // namespace clad
