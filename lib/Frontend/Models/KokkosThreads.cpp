//===- KokkosThreads.cpp - What depends on the threads of a back end ------===//
//
// On the host a team has one thread; see clad/Libraries/Kokkos/Teams.h. Of its
// member, only the fields that hold its place in the league have values, and
// the first pointer of its scratch space, which is the next free byte.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Models/Kokkos.h"

#include "Frontend/Models/Collectives.h"

#include "clang/AST/DeclTemplate.h"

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

bool isLeague(const FunctionDecl &Kernel) {
  return namespaceOf(Kernel) == "clad::detail::kokkos";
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

Value *scratchOfMember(Program &P, Invocation &Call,
                       const CXXRecordDecl &Class) {
  return fieldOf(P, Call.B, Call.Object, Class, "m_scratch");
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

Value *shuffleInPlace(Program &P, Invocation &Call,
                      const CXXRecordDecl &Class) {
  StringRef Name = cast<ClassTemplateSpecializationDecl>(Class)
                       .getTemplateArgs()[0]
                       .getAsType()
                       ->getAsCXXRecordDecl()
                       ->getName();
  Name.consume_front("in_place_");
  Name.consume_back("_fn");
  ArrayRef<Value *> Args = Call.Args;
  shuffleObject(Call.B, P.Ty.memory(Call.argumentType(0).getNonReferenceType()),
                Args[0], Args[1], *shuffleKind(Name), Args[4], Args[2],
                Args[3]);
  return nullptr;
}

// An iteration must give the same result on any thread. So all of them use the
// first copy, and add to it atomically.
Modelled modelScatter(Program &P, Invocation &Call,
                      const CXXRecordDecl &Class) {
  const TemplateArgumentList &Arguments =
      cast<ClassTemplateSpecializationDecl>(Class).getTemplateArgs();
  const clang::Type *Element = Arguments[0].getAsType().getTypePtr();
  while (Element->isPointerType() || Element->isArrayType())
    Element = Element->getPointeeOrArrayElementType();
  if (!Element->isArithmeticType() ||
      Arguments[1].getAsType()->getAsCXXRecordDecl()->getName() != "ScatterSum")
    return std::nullopt;
  ir::Builder &B = Call.B;
  const ir::Type *Ty = P.Ty.value(QualType(Element, 0));
  if (Class.getName() == "ScatterValue" && baseName(Call.Callee) == "update") {
    Value *Cell =
        B.load(fieldOf(P, B, Call.Object, Class, "value"), P.M.pointerTo(Ty));
    ir::Op *Sum =
        B.create(Opcode::Atomic, {Cell, B.load(Call.Args[0], Ty)}, Ty);
    Sum->setKind(ir::AtomicKind::Add);
    Sum->Spelling = "Kokkos::atomic_fetch_add";
    return nullptr;
  }
  if (Class.lookup(&P.Ctx.Idents.get("thread_id")).empty())
    return std::nullopt;
  if (isa<CXXDestructorDecl>(Call.Callee))
    return nullptr;
  const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Call.Callee);
  if (!Constructor || Constructor->isCopyOrMoveConstructor())
    return std::nullopt;
  B.zero(Call.Object, P.Ty.memory(P.Ctx.getCanonicalTagType(&Class)));
  B.store(fieldOf(P, B, Call.Object, Class, "view"), Call.Args[0]);
  return nullptr;
}

} // namespace clad::frontend
