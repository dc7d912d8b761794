//===- KokkosTeams.cpp - The member of a team of one thread ---------------===//
//
// See clad/Libraries/Kokkos/Teams.h. Only the fields that hold its place in the
// league have values, and the first pointer of its scratch space, which is the
// next free byte.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Models/Kokkos.h"

#include "Frontend/Externals.h"

using namespace clang;

namespace clad::frontend {

static Value *fieldOf(Program &P, ir::Builder &B, Value *Member,
                      const CXXRecordDecl &Class, StringRef Name) {
  return P.Ty.field(
      B, Member,
      *Class.lookup(&P.Ctx.Idents.get(Name)).find_first<FieldDecl>());
}

static Value *nextFree(Program &P, ir::Builder &B, Value *Space) {
  return B.index(Space, P.M.constant(P.M.intTy(), 0),
                 P.M.pointerTo(P.M.intTy(8)));
}

Value *makeTeamMember(Program &P, Invocation &Call) {
  ir::Builder &B = Call.B;
  QualType Ty = Call.resultType().getNonReferenceType();
  const CXXRecordDecl &Class = *Ty->getAsCXXRecordDecl();
  Value *Member = B.allocaOf(P.Ty.memory(Ty), "team");
  B.zero(Member, P.Ty.memory(Ty));
  B.store(fieldOf(P, B, Member, Class, "m_league_rank"), Call.Args[0]);
  B.store(fieldOf(P, B, Member, Class, "m_league_size"), Call.Args[1]);
  B.store(nextFree(P, B, fieldOf(P, B, Member, Class, "m_scratch")),
          Call.Args[2]);
  return Member;
}

Modelled modelTeamMember(Program &P, Invocation &Call,
                         const CXXRecordDecl &Class) {
  StringRef Name = baseName(Call.Callee);
  size_t Arguments = Call.Args.size();
  if (Name == "team_rank" || Name == "team_size" ||
      (Name == "team_scan" && (Arguments == 1 || Call.Args[1]->is(0)) &&
       isScalar(Call.resultType())))
    return P.M.constant(P.Ty.value(Call.resultType()), Name == "team_size");
  if (Name == "team_barrier" || (Name == "team_reduce" && Arguments == 1) ||
      (Name == "team_broadcast" && Arguments == 2))
    return nullptr;
  if (Name == "team_shmem" || Name.ends_with("_scratch"))
    return fieldOf(P, Call.B, Call.Object, Class, "m_scratch");
  if (Name.starts_with("team_"))
    return resultOf(callExternal(P, Call, "use a nested pattern or 'single'"));
  return std::nullopt;
}

Value *takeScratch(Program &P, Invocation &Call) {
  ir::Builder &B = Call.B;
  QualType Size = Call.argumentType(0);
  Value *Bytes = B.convert(
      Size->isReferenceType()
          ? B.load(Call.Args[0], P.Ty.value(Size.getNonReferenceType()))
          : Call.Args[0],
      P.M.intTy(64));
  Value *Words = B.binary(Opcode::Div, B.add(Bytes, B.constantLike(Bytes, 7)),
                          B.constantLike(Bytes, 8));
  Value *Cell = nextFree(P, B, Call.Object);
  Value *Start = B.load(Cell, P.M.pointerTo(P.M.realTy()));
  B.store(Cell, B.index(Start, Words, P.M.realTy()));
  return Start;
}

} // namespace clad::frontend
