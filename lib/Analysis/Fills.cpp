//===- Fills.cpp - Which filling of a shared tile each load sees ----------===//

#include "Analysis/Fills.h"

#include "Analysis/AccessMap.h"
#include "Analysis/Staging.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetOperations.h"

namespace clad {

using namespace ir;

/// The innermost block around both, unless they lie in the branches of one If,
/// which are in no order.
static Block *blockAround(Op &A, Op &B) {
  Op *O = &A;
  while (!O->Parent->encloses(B.Parent))
    O = O->parentOp();
  return B.ancestorIn(O->Parent) == O ? nullptr : O->Parent;
}

/// What is below 0 exactly if \p G holds.
static std::optional<Polynomial> excessOf(const Guard &G) {
  if (!isUpward(G.Test))
    return std::nullopt;
  return G.Left - G.Right - (G.Test == Opcode::Le);
}

bool Fills::isOfTile(const Polynomial &P) const {
  return P.allVariables([&](unsigned Number) {
    const IndexVariable &V = Index[Number];
    return V.isDivision()
               ? isOfTile(V.Dividend) && isOfTile(V.Divisor)
               : V.Kind != IndexVariable::Argument &&
                     V.Kind != IndexVariable::Opaque && !Common.count(Number);
  });
}

Polynomial Fills::ownPart(const Polynomial &P) const {
  return P - P.partIn([&](unsigned Number) {
    return llvm::set_is_subset(
        Index.variablesOf(Polynomial::variable(Number), true), Common);
  });
}

std::optional<Polynomial> Fills::at(const Polynomial &P,
                                    const Polynomial &Number) const {
  if (!Ring)
    return P;
  unsigned Trip = Index.tripOf(*Ring);
  if (Index.variablesOf(P.substitute(Trip, 0), true).count(Trip))
    return std::nullopt;
  return P.substitute(Trip, Number - Lead);
}

/// The guards of \p Store within \p Until that are not of the tile.
std::optional<std::vector<Guard>> Fills::limitsOf(Op &Store,
                                                  const Block *Until) const {
  std::vector<Guard> Found;
  for (Op *O = &Store; O->Parent != Until; O = O->parentOp()) {
    Op &Outer = *O->parentOp();
    std::optional<std::vector<Guard>> Guards;
    if (Outer.is(Opcode::For))
      Guards = {Index.guardOf(Outer)};
    else if (Outer.is(Opcode::If))
      Guards = Index.guardsOf(Outer.operand(0), O->Parent == Outer.Regions[0]);
    if (!Guards)
      return std::nullopt;
    llvm::copy_if(*Guards, std::back_inserter(Found),
                  [&](const Guard &G) { return !isOfTile(G.Left - G.Right); });
  }
  return Found;
}

/// Whether the branches around \p B let the whole block in, or none of it.
bool Fills::admitsAll(Block *B) {
  for (; B->Parent; B = B->Parent->Parent)
    if (Op &Outer = *B->Parent;
        (Uniform.ofControl(Outer) & Uniformity::WithinBlock) &&
        (Outer.isLoop() ||
         !Model.assumeAlways(Outer.operand(0), B == Outer.Regions[0], Needs)))
      return false;
  return true;
}

bool Fills::findSingle(llvm::ArrayRef<Op *> All) {
  llvm::ArrayRef<Op *> Stores = All.take_while(isStore),
                       Loads = All.drop_while(isStore);
  if (Stores.empty() || llvm::any_of(Loads, isStore))
    return false;
  for (Op *L = loopAround(*Stores.back()); L; L = loopAround(*L)) {
    if (!L->Regions[0]->encloses(Loads[0]->Parent))
      continue;
    if (!L->is(Opcode::For) || !All.back()->ancestorIn(L->Regions[0]) ||
        !llvm::all_of(Stores, [&](Op *O) {
          return O->ancestorIn(L->Regions[0]) && storesToSameElements(*O, *L);
        }))
      return false;
    Common.insert(Index.tripOf(*L));
  }
  return llvm::all_of(Stores, [&](Op *O) {
    Block *Around = blockAround(*O, *Loads.back());
    return Around && blockAround(*O, *Loads[0]) && admitsAll(Around) &&
           limitsOf(*O, Around) == std::vector<Guard>();
  });
}

/// The `n` for which \p Access has the buffer `(i + n) % Depth` in iteration
/// `i`.
std::optional<int64_t> Fills::leadOf(Op &Access) const {
  Polynomial Address = Index.expand(Access.operand(0)),
             Trip = Polynomial::variable(Index.tripOf(*Ring));
  for (int64_t N = 0; N <= Depth; ++N)
    if (isOfTile(Address - Index.remainder(Trip + N, Depth) * Bytes))
      return N;
  return std::nullopt;
}

bool Fills::turnBefore(llvm::ArrayRef<Op *> Stores) {
  std::set<int64_t> Made;
  for (Op *O : Stores) {
    int64_t Number = Index.expand(O->operand(0)).constant() / Bytes;
    Block *Around = blockAround(*O, *Ring);
    if (!isStore(O) || !Around || Number < 0 || Number >= Lead ||
        limitsOf(*O, Around) != std::vector<Guard>())
      return false;
    Turns[O] = {Number * Bytes, Number};
    Made.insert(Number);
  }
  return static_cast<int64_t>(Made.size()) == Lead;
}

/// Whether the fill \p Number has not been left out, in any iteration.
bool Fills::isMade(const Polynomial &Number) const {
  std::optional<Polynomial> Runs = excessOf(Index.guardOf(*Ring));
  return llvm::all_of(Limits, [&](const Guard &G) {
    std::optional<Polynomial> Excess = excessOf(G);
    Excess = Excess ? at(*Excess, Number) : std::nullopt;
    return Runs && Excess && (!G.IsUnsigned || Index.isNonNegative(G.Left)) &&
           (*Runs - *Excess).asConstant() >= 0;
  });
}

bool Fills::turnInside(llvm::ArrayRef<Op *> All) {
  bool StoresFirst = isStore(All[0]);
  auto IsEarly = [&](Op *O) { return isStore(O) == StoresFirst; };
  llvm::ArrayRef<Op *> Early = All.take_while(IsEarly),
                       Late = All.drop_while(IsEarly);
  if (Late.empty() || llvm::any_of(Late, IsEarly))
    return false;
  Block *Around = blockAround(*Early.back(), *Late[0]);
  if (!Around || loopAround(*Around->yield()) != Ring)
    return false;
  Polynomial Trip = Polynomial::variable(Index.tripOf(*Ring));
  for (Op *O : StoresFirst ? Early : Late) {
    std::optional<std::vector<Guard>> Own = limitsOf(*O, Ring->Regions[0]);
    std::optional<int64_t> Buffer = leadOf(*O);
    if (!Own || !Buffer || *Buffer % Depth != Lead % Depth)
      return false;
    llvm::append_range(Limits, *Own);
    Turns[O] = {Index.remainder(Trip + *Buffer, Depth) * Bytes, Trip + Lead};
  }
  int64_t Latest = Lead - !StoresFirst;
  return llvm::all_of(StoresFirst ? Late : Early, [&](Op *O) {
    std::optional<int64_t> Own = leadOf(*O);
    if (!Own)
      return false;
    int64_t Seen = Latest - (Latest + 2 * Depth - *Own) % Depth;
    Turns[O] = {Index.remainder(Trip + *Own, Depth) * Bytes, Trip + Seen};
    return Seen >= 0 && isMade(Trip + Seen);
  });
}

bool Fills::turnAfter(Op &Load) {
  Polynomial Address = Index.expand(Load.operand(0));
  Polynomial Start = Address + Address.constant() / Bytes * Bytes -
                     Address.partIn([&](unsigned Number) {
                       return isOfTile(Polynomial::variable(Number));
                     });
  std::optional<Polynomial> Buffer = Start.dividedBy(Bytes),
                            Excess = excessOf(Index.guardOf(*Ring));
  Polynomial Step = Index.expand(Ring->operand(2));
  if (isStore(&Load) || !Limits.empty() || !Buffer || !Excess ||
      !Ring->Parent->encloses(Load.Parent))
    return false;
  Polynomial Span = Excess->substitute(Index.tripOf(*Ring), 0) * -1;
  if (!Index.isKnownAtLaunch(*Buffer) || !Index.isKnownAtLaunch(Span) ||
      Step.asConstant() <= 0)
    return false;
  Polynomial Latest = Index.quotient(Span + Step - 1, Step) + Lead - 1;
  Turns[&Load] = {Start, Latest - Index.remainder(Latest - *Buffer, Depth)};
  Needs.insert({Model.condition(detail::plan::at_least, Span, 0),
                Model.condition(detail::plan::at_least, Latest, *Buffer)});
  return true;
}

bool Fills::findRing(llvm::ArrayRef<Op *> All) {
  auto IsInside = [&](Op *O) { return O->ancestorIn(Ring->Regions[0]); };
  llvm::ArrayRef<Op *> Before = All.take_until(IsInside),
                       Inside = All.drop_until(IsInside).take_while(IsInside);
  Common.insert(Index.tripOf(*Ring));
  if (!Lead && !Before.empty())
    Lead = Depth;
  return Ring->is(Opcode::For) && admitsAll(Ring->Regions[0]) &&
         turnBefore(Before) && turnInside(Inside) &&
         llvm::all_of(All.drop_front(Before.size() + Inside.size()),
                      [&](Op *O) { return turnAfter(*O); });
}

bool Fills::find(llvm::ArrayRef<Op *> All) {
  constexpr int64_t Deepest = 8;
  auto Last = llvm::find_if(llvm::reverse(All), isStore);
  if (Last == All.rend() || llvm::all_of(All, isStore))
    return false;
  Op *Outermost = outermostLoop(**Last);
  for (const auto &[Factors, Scale] : Index.expand((*Last)->operand(0)).Terms) {
    if (!Outermost || Factors.size() != 1 || Scale <= 0 ||
        Index[Factors[0]].Kind != IndexVariable::Remainder)
      continue;
    const IndexVariable &V = Index[Factors[0]];
    Depth = V.Divisor.asConstant().value_or(0);
    Lead = (V.Dividend - Polynomial::variable(Index.tripOf(*Outermost)))
               .asConstant()
               .value_or(-1);
    if (Depth < 2 || Depth > Deepest || Lead < 0 || Lead > Depth)
      continue;
    Ring = Outermost;
    Bytes = Scale;
    return findRing(All);
  }
  return findSingle(All);
}

} // namespace clad
