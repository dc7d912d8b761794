//===- LowerJumps.cpp - break, continue, return and goto ------------------===//
//
// See Note [Exits]. A `goto` can lead to a label in any enclosing block. If
// that lies behind it, the rest of the block from there on is a loop.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Lower/FunctionLowering.h"

#include "clang/AST/Attr.h"

using namespace clang;

namespace clad::frontend {

FunctionLowering::Flag &FunctionLowering::flag(Exit Kind) {
  if (Kind >= FirstLabel)
    return Labels[llvm::Log2_32(Kind / FirstLabel)].Jumped;
  if (Kind == Return)
    return Returned;
  return Kind == Break ? Broke : Continued;
}

FunctionLowering::Exits FunctionLowering::take(Exit Kind) {
  Flag &Taken = flag(Kind);
  if (!Taken.Home) {
    unsupported(here(), "a jump out of the head of a loop");
    return 0;
  }
  if (!Taken.Address) {
    static constexpr std::array Names = {"stopped", "skipped", "returned",
                                         "jumped"};
    ir::Builder Start(Taken.Home->front());
    Taken.Address = Start.allocaOf(
        M.boolTy(), Names[llvm::Log2_32(std::min(Kind, FirstLabel))]);
    Start.store(Taken.Address, M.boolean(false));
  }
  B.store(Taken.Address, M.boolean(true));
  return Kind;
}

Value *FunctionLowering::hasNotTaken(Exits Set) {
  Value *None = M.boolean(true);
  for (; Set; Set &= Set - 1)
    None = B.both(None,
                  B.invert(B.load(flag(Exit(Set & -Set)).Address, M.boolTy())));
  return None;
}

FunctionLowering::Exits FunctionLowering::jump(const GotoStmt &S) {
  constexpr size_t MostLabels = 29;
  size_t Number =
      llvm::find_if(Labels,
                    [&](const Label &L) { return L.Decl == S.getLabel(); }) -
      Labels.begin();
  if (Number == MostLabels) {
    unsupported(S.getGotoLoc(), "'goto' with more than 29 labels");
    return 0;
  }
  if (Number == Labels.size())
    Labels.push_back({S.getLabel(), S.getGotoLoc(), {F.Body}});
  return take(Exit(FirstLabel << Number));
}

FunctionLowering::Exits FunctionLowering::exitsTo(const Stmt *S) const {
  const auto *Target = dyn_cast_or_null<LabelStmt>(S);
  if (!Target)
    return 0;
  Exits Found = exitsTo(Target->getSubStmt());
  for (auto [Number, L] : llvm::enumerate(Labels))
    if (L.Decl == Target->getDecl())
      Found |= FirstLabel << Number;
  return Found;
}

void FunctionLowering::hoistDeclarations(const Stmt *S) {
  if (const auto *Declaration = dyn_cast<DeclStmt>(S))
    for (const clang::Decl *D : Declaration->decls())
      if (const auto *Var = dyn_cast<VarDecl>(D);
          Var && Var->hasLocalStorage() && Hoisted.insert(Var).second)
        Locals[Var] = allocate(B, Var->getType(), Var->getName());
}

static bool mayExit(const Stmt *S) {
  return S && (isa<ReturnStmt, BreakStmt, ContinueStmt, GotoStmt>(S) ||
               (!isa<Expr>(S) && llvm::any_of(S->children(), mayExit)));
}

/// Whether \p S means the same if its scope ends early and its variables stay.
static bool canBeCutOff(const Stmt *S) {
  const auto *Declaration = dyn_cast<DeclStmt>(S);
  if (!Declaration)
    return !isa<LabelStmt>(S);
  return llvm::all_of(Declaration->decls(), [](const Decl *D) {
    const auto *Var = dyn_cast<VarDecl>(D);
    return Var && Var->getKind() == Decl::Var &&
           Var->getType().isPODType(Var->getASTContext()) &&
           !Var->getType()->isVariablyModifiedType() &&
           !Var->hasAttr<CleanupAttr>();
  });
}

/// Each exit nests what follows it. Of a run with many, this is a first part,
/// after which the nesting can start again.
static ArrayRef<const Stmt *> firstStretch(ArrayRef<const Stmt *> Statements) {
  constexpr unsigned MostExits = 16;
  unsigned Exits = 0;
  ArrayRef<const Stmt *> Stretch = Statements.take_while(
      [&](const Stmt *S) { return (Exits += mayExit(S)) <= MostExits; });
  return Stretch.size() < Statements.size() &&
                 llvm::all_of(Stretch, canBeCutOff) &&
                 llvm::none_of(Statements, llvm::IsaPred<LabelStmt>)
             ? Stretch
             : Statements;
}

FunctionLowering::Exits
FunctionLowering::skipToLabel(ArrayRef<const Stmt *> &Statements, Exits Taken) {
  ArrayRef<const Stmt *> Skipped = firstStretch(
      Statements.take_until([&](const Stmt *S) { return exitsTo(S) & Taken; }));
  Statements = Statements.drop_front(Skipped.size());
  if (!Statements.empty())
    for (const Stmt *S : Skipped)
      hoistDeclarations(S);
  {
    Inside Rest(B, B.createIf(hasNotTaken(Taken))->Regions[0]);
    Taken |= sequence(Skipped);
  }
  Exits Arrived = Statements.empty() ? 0 : exitsTo(Statements[0]) & Taken;
  for (Exits Set = Arrived; Set; Set &= Set - 1)
    B.store(flag(Exit(Set & -Set)).Address, M.boolean(false));
  return Taken & ~Arrived;
}

static bool jumpsTo(const Stmt *S, const LabelStmt &Target) {
  if (const auto *Goto = dyn_cast_or_null<GotoStmt>(S))
    return Goto->getLabel() == Target.getDecl();
  return S && llvm::any_of(S->children(), [&](const Stmt *Child) {
           return jumpsTo(Child, Target);
         });
}

std::optional<FunctionLowering::Exits>
FunctionLowering::loopOfJumps(ArrayRef<const Stmt *> Statements) {
  const auto *Head = dyn_cast_or_null<LabelStmt>(Statements[0]);
  if (!Head || Repeating.contains(Head->getDecl()) ||
      llvm::none_of(Statements, [&](auto *S) { return jumpsTo(S, *Head); }))
    return std::nullopt;
  Repeating.insert(Head->getDecl());
  ir::Loop Again(*B.createWhile(M.boolean(true)));
  Inside Body(B, Again.body());
  Exits Taken = sequence(Statements), Back = Taken & exitsTo(Head);
  Again.setNext(0, B.invert(hasNotTaken(Back)));
  for (Exits Set = Back; Set; Set &= Set - 1)
    B.store(flag(Exit(Set & -Set)).Address, M.boolean(false));
  return Taken & ~Back;
}

void FunctionLowering::refuseStrayJumps(Exits Taken) {
  for (auto [Number, L] : llvm::enumerate(Labels))
    if (Taken & FirstLabel << Number)
      unsupported(L.FirstJump, "'goto' into a block or a loop");
}

} // namespace clad::frontend
