//===- Moves.cpp - Bytes that are only moved carry their derivative -------===//

#include "Differentiator/Moves.h"

#include "Analysis/KernelUses.h"
#include "Analysis/Polynomial.h"
#include "IR/Builder.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;
namespace {

/// How far \p Pointer lies into a value of type \p Real, if the alignment of a
/// type on its way tells.
std::optional<uint64_t> phaseOf(Value *Pointer, const Type *Real) {
  uint64_t Offset = 0;
  for (; Op *Step = Pointer->Def; Pointer = Step->operand(0)) {
    if (Step->is(Opcode::Field))
      Offset += Step->Ty->Fields[Step->Imm].Offset;
    else if (Step->is(Opcode::Index) && Step->operand(1)->isConstant())
      Offset += Step->operand(1)->Int * Step->Ty->Size;
    else if (!Step->is(Opcode::Index) || Step->Ty->Size % Real->Size)
      return std::nullopt;
    if (Step->Ty->Align >= Real->Size)
      return Offset % Real->Size;
  }
  return std::nullopt;
}

Value *startsValue(Builder &B, Value *Pointer, const Type *Real) {
  if (std::optional<uint64_t> Phase = phaseOf(Pointer, Real))
    return B.module().boolean(*Phase == 0);
  Value *Address = B.distance(Pointer, B.constantLike(Pointer, 0));
  return B.binary(
      Opcode::Eq,
      B.binary(Opcode::And, Address, B.constantLike(Address, Real->Size - 1)),
      B.constantLike(Address, 0));
}

/// The values of which \p V is one, bit for bit. Empty if it is not a choice.
Values choicesOf(Value *V) {
  Op *O = V->Def ? V->Def : V->Owner ? V->Owner->Parent : nullptr;
  Values Found;
  if (!O || O->is(Opcode::Call))
    return Found;
  if (O->is(Opcode::Select))
    return {O->operand(1), O->operand(2)};
  if (O->is(Opcode::Shuffle))
    return {O->operand(1)};
  if (O->is(Opcode::Convert) && O->operand(0)->Ty->isInt() &&
      O->operand(0)->Ty->Size == V->Ty->Size)
    return {O->operand(0)};
  forEachEdge(*O, [&](Value *From, Value *To) {
    if (To == V)
      Found.push_back(From);
  });
  return Found;
}

/// The values at which the choices behind \p V start.
Values sourcesOf(Value *V) {
  llvm::SmallSetVector<Value *, 8> Seen;
  Seen.insert(V);
  Values Sources;
  for (size_t I = 0; I < Seen.size(); ++I) {
    Values Choices = choicesOf(Seen[I]);
    if (Choices.empty())
      Sources.push_back(Seen[I]);
    Seen.insert_range(Choices);
  }
  return Sources;
}

/// The floating-point value whose bits \p V is, or null.
Value *realBehind(Value *V) {
  Op *Cast = V->definedBy(Opcode::Bitcast);
  return Cast && Cast->operand(0)->Ty->isReal() ? Cast->operand(0) : nullptr;
}

class PhantomBuilder {
public:
  PhantomBuilder(Function &Entry, const PointsTo &Mem)
      : Entry(Entry), M(Entry.module()), Mem(Mem), Types(Entry, Mem) {}

  void run() {
    std::vector<Op *> Stores, Casts;
    Entry.walkAll([&](Op &O) {
      if (O.IsCovered)
        return;
      if (O.is(Opcode::Store) && O.Role == Role::None && !O.IsVolatile &&
          (accessedType(O)->isInt() || accessedType(O)->isReal()))
        Stores.push_back(&O);
      if (O.is(Opcode::Bitcast) && O.result()->Ty->isReal())
        Casts.push_back(&O);
    });
    for (Op *Cast : Casts)
      spreadBack(Cast->operand(0), Cast->result()->Ty);
    for (bool Changed = true; std::exchange(Changed, false);)
      for (Op *Store : Stores)
        Changed |= spread(*Store);
    for (Op *Store : Stores)
      if (!accessedType(*Store)->isReal() || moveAsBits(*Store))
        addPhantom(*Store);
    for (Op *Cast : Casts)
      readAsReal(*Cast);
  }

private:
  /// The load that gives \p V, if it may read floating-point values.
  Op *punnedLoad(Value *V) const {
    Op *Load = V->definedBy(Opcode::Load);
    return Load && !Load->IsVolatile && !Load->IsCovered &&
                   punOf(*Load) != Pun::No
               ? Load
               : nullptr;
  }

  /// In a pool, a kernel that takes slots from a counter moves true integers.
  /// A gradient could not run it again.
  Pun punOf(Op &Access) const {
    Pun Kind = Types.punOf(Access);
    if (Kind != Pun::Maybe)
      return Kind;
    Function &F = *Access.function();
    auto [Known, IsNew] = TakesSlots.try_emplace(&F);
    if (IsNew)
      Known->second = F.isOnDevice() && findUnrepeatable(F);
    return Known->second ? Pun::No : Kind;
  }

  /// The types of the floating-point values whose bytes \p V may be.
  ElementTypes::TypeSet realsBehind(Value *V) const {
    ElementTypes::TypeSet Found;
    for (Value *Source : V->Ty->isReal() ? Values{V} : sourcesOf(V)) {
      if (Value *Real = realBehind(Source))
        Found.insert(Real->Ty);
      else if (Op *Load = punnedLoad(Source))
        Found.insert_range(Types.realsAt(Load->operand(0)));
    }
    return Found;
  }

  bool isMember(const Op &Access) const {
    for (unsigned Id : Mem.targets(Access.operand(0)))
      if (Types.isPlainMember(Access.operand(0), Id))
        return true;
    return false;
  }

  /// Carries what is known of one end of a copy to the other, and returns
  /// whether that is news.
  bool spread(Op &Store) {
    Value *To = Store.operand(0), *V = Store.operand(1);
    if (isMember(Store))
      return false;
    ElementTypes::TypeSet Reals = realsBehind(V);
    if (!Reals.empty())
      return Reals.size() == 1 && Types.addCopied(To, Reals[0]);
    Reals = Types.realsAt(To);
    return Reals.size() == 1 && punOf(Store) == Pun::Surely &&
           spreadBack(V, Reals[0]);
  }

  bool spreadBack(Value *V, const Type *Real) {
    bool IsNew = false;
    for (Value *Source : sourcesOf(V))
      if (Op *Load = Source->definedBy(Opcode::Load); Load && !isMember(*Load))
        IsNew |= Types.addCopied(Load->operand(0), Real);
    return IsNew;
  }

  /// Has \p Store move an integer, if it copies values of one floating-point
  /// type as another, such as doubles as `float4`.
  bool moveAsBits(Op &Store) {
    Op *Load = Store.operand(1)->definedBy(Opcode::Load);
    if (!Load || !punnedLoad(Load->result()) || punOf(Store) == Pun::No)
      return false;
    Store.setOperand(1,
                     Builder(Load).load(Load->operand(0),
                                        M.intTy(accessedType(Store)->bits())));
    return true;
  }

  /// The type as which \p Store moves its bytes, or null if that is not clear.
  const Type *typeMovedBy(Op &Store) const {
    ElementTypes::TypeSet Reals = Types.realsAt(Store.operand(0));
    Reals.insert_range(realsBehind(Store.operand(1)));
    // A member of a vector says nothing by its size.
    if (Reals.size() > 1 && !Store.operand(0)->definedBy(Opcode::Field))
      Reals.remove_if([&](const Type *Real) {
        return Real->Size != accessedType(Store)->Size;
      });
    return Reals.size() == 1 && Reals[0]->Size <= 8 ? Reals[0] : nullptr;
  }

  /// Whether \p Store moves parts of values of type \p Real in a way that
  /// phantoms can follow.
  bool canFollow(Op &Store, const Type *Real) const {
    Value *V = Store.operand(1);
    std::optional<uint64_t> Phase = phaseOf(Store.operand(0), Real);
    bool Moves = false, Clears = true;
    for (Value *Source : sourcesOf(V)) {
      Op *Load = punnedLoad(Source);
      Value *Whole = realBehind(Source);
      Clears &= Source->isConstant();
      Moves |= Load || Whole;
      if (Whole && Whole->Ty != Real)
        return false;
      if (Load && Mem.allTargets(Load->operand(0), [](auto &Object) {
            return Object.Declared->contains(Type::Pointer);
          }))
        return false;
      if (V->Ty->Size < Real->Size && !Source->isConstant() &&
          !Source->isUndefined() &&
          !(Load && Source == stripConversions(V, V->Ty->Size)) &&
          !(Load && Phase && Phase == phaseOf(Load->operand(0), Real)))
        return false;
    }
    return Moves || Clears;
  }

  void addPhantom(Op &Store) {
    if (punOf(Store) == Pun::No)
      return;
    const Type *Real = typeMovedBy(Store);
    if (!Real || !canFollow(Store, Real))
      return;
    Store.Role = Role::Moved;
    Store.Ty = Real;
    Value *To = Store.operand(0), *V = Store.operand(1);
    Builder B(&Store);
    if (V->Ty->Size < Real->Size) {
      Value *Starts = startsValue(B, To, Real);
      if (Op *Load = punnedLoad(stripConversions(V, V->Ty->Size)))
        Store.Imm = std::max(punOf(*Load), punOf(Store)) == Pun::Surely;
      if (Starts->is(0))
        return;
      if (!Starts->isConstant())
        B.moveToEnd(B.createIf(Starts)->Regions[0]);
    }
    for (uint64_t I = 0; I == 0 || I < V->Ty->Size / Real->Size; ++I)
      B.store(elementAt(B, To, Real, I), phantomOf(V, Real, I))->Role =
          Role::Phantom;
  }

  void readAsReal(Op &Cast) {
    const Type *Real = Cast.result()->Ty;
    ElementTypes::TypeSet Reals = realsBehind(Cast.operand(0));
    if (Reals.size() == 1 && Reals[0] == Real)
      Cast.replaceWith(phantomOf(Cast.operand(0), Real, 0));
  }

  static Value *elementAt(Builder &B, Value *Pointer, const Type *Real,
                          uint64_t Number) {
    Module &M = B.module();
    return B.index(Pointer, M.constant(M.intTy(), Number), Real);
  }

  /// Value \p Number among those of type \p Real that start in the word \p V.
  /// If the two have one size, it has the same bits.
  Value *phantomOf(Value *V, const Type *Real, uint64_t Number) {
    auto Key = std::make_tuple(V, Real, Number);
    if (Value *Known = Phantoms.lookup(Key))
      return Known;
    if (V->isUndefined() || (V->isConstant() && V->Ty->Size != Real->Size))
      return M.constant(Real, 0);
    auto Of = [&](Value *Source) { return phantomOf(Source, Real, Number); };
    Op *O = V->Def ? V->Def : V->Owner ? V->Owner->Parent : nullptr;
    bool IsChoice = !choicesOf(V).empty();
    if (IsChoice && O->isLoop()) {
      Loop L(*O);
      unsigned Carried =
          V->position() - (V->Def || O->is(Opcode::While) ? 1 : 2);
      unsigned New = L.add(Of(L.initial(Carried)));
      Phantoms[{L.current(Carried), Real, Number}] = L.current(New);
      Phantoms[{L.final(Carried), Real, Number}] = L.final(New);
      L.setNext(New, Of(L.next(Carried)));
      return Phantoms.lookup(Key);
    }
    Builder B(V->Def     ? V->Def->next()
              : V->Owner ? V->Owner->front()
                         : Entry.Body->front());
    B.Loc = O ? O->Loc : B.Loc;
    Value *Phantom =
        IsChoice ? choose(B, *V, Real, Of) : start(B, V, Real, Number);
    return Phantoms[Key] = Phantom;
  }

  static Value *choose(Builder &B, Value &V, const Type *Real,
                       llvm::function_ref<Value *(Value *)> Of) {
    Op &O = *V.Def;
    Values Choices = choicesOf(&V);
    llvm::transform(Choices, Choices.begin(), Of);
    if (O.is(Opcode::If))
      return addIfResult(O, Choices[0], Choices[1]);
    if (O.is(Opcode::Select))
      return B.select(O.operand(0), Choices[0], Choices[1]);
    if (O.is(Opcode::Convert))
      return Choices[0];
    Op *Shuffle =
        B.create(Opcode::Shuffle,
                 {O.operand(0), Choices[0], O.operand(2), O.operand(3)}, Real);
    Shuffle->Imm = O.Imm;
    return Shuffle->result();
  }

  Value *start(Builder &B, Value *V, const Type *Real, uint64_t Number) {
    if (Value *Whole = realBehind(V))
      return Whole;
    Op *Load = punnedLoad(V);
    // This is refused if it is made from the bits of a varied value.
    if (!Load)
      return B.bitcast(B.convert(V, M.intTy(Real->bits())), Real);
    auto Read = [&](Builder &At) {
      Value *Phantom =
          At.load(elementAt(At, Load->operand(0), Real, Number), Real);
      Phantom->Def->Role = Role::Phantom;
      return Phantom;
    };
    if (V->Ty->Size >= Real->Size)
      return Read(B);
    return B.guarded(startsValue(B, Load->operand(0), Real), Read,
                     M.constant(Real, 0));
  }

  Function &Entry;
  Module &M;
  const PointsTo &Mem;
  ElementTypes Types;
  llvm::DenseMap<std::tuple<Value *, const Type *, uint64_t>, Value *> Phantoms;
  mutable llvm::DenseMap<Function *, bool> TakesSlots;
};

/// Bytes of a value that go to an odd address would leave its phantom behind.
void checkPhases(Op &Store, const PointsTo &Mem, const Activity &Act) {
  Value *To = Store.operand(0), *V = Store.operand(1);
  Value *From = stripConversions(V, V->Ty->Size)->Def->operand(0);
  if (!Act.isVaried(Mem.targets(From)) || !Act.isUseful(Mem.targets(To)))
    return;
  Builder B(&Store);
  Value *Differ = B.binary(Opcode::Ne, startsValue(B, To, Store.Ty),
                           startsValue(B, From, Store.Ty));
  Builder(B.createIf(Differ)->Regions[0], B.Loc)
      .inert("::clad::detail::give_up(\"the bytes of a floating-point value "
             "are copied to or from an address that is not aligned for it; "
             "copy it as its own type\")",
             {});
}

} // namespace

void addPhantoms(Function &Entry, const PointsTo &Mem) {
  PhantomBuilder(Entry, Mem).run();
}

void removePhantoms(Function &Entry, const PointsTo &Mem, const Activity &Act) {
  Entry.walkAll([&](Op &O) {
    if (O.Role == Role::Moved && std::exchange(O.Imm, 0))
      checkPhases(O, Mem, Act);
    if (O.Role == Role::Phantom && !O.is(Opcode::Load))
      return O.erase();
    if (O.Role == Role::Phantom || O.Role == Role::Moved) {
      O.Role = Role::None;
      O.Ty = nullptr;
    }
  });
}

} // namespace clad
