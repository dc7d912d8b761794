//===- LowerStmt.cpp - Statements and control flow ------------------------===//

#include "Frontend/Externals.h"
#include "Frontend/Lower/FunctionLowering.h"
#include "Frontend/Models/Library.h"

#include "clang/AST/Attr.h"
#include "clang/AST/StmtOpenMP.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/Support/Path.h"

using namespace clang;

namespace clad::frontend {

/// Any of C++'s four loops.
struct FunctionLowering::LoopParts {
  const VarDecl *ConditionVariable = nullptr;
  const Expr *Condition = nullptr;
  const Expr *Increment = nullptr;
  SmallVector<const Stmt *, 2> Body = {};
  bool TestsFirst = true;
};

/// The statements of a switch from one group of labels up to the next.
struct FunctionLowering::Section {
  /// Whether the switch jumps to one of the labels.
  Value *IsTarget = nullptr;
  bool IsDefault = false;
  SmallVector<const Stmt *> Body = {};
};

/// The value for Attributes::Unroll.
static int unrollCount(const AttributedStmt &S, const ASTContext &Ctx) {
  for (const Attr *A : S.getAttrs()) {
    const auto *Hint = dyn_cast<LoopHintAttr>(A);
    if (Hint && Hint->getOption() == LoopHintAttr::UnrollCount)
      return Hint->getValue()->EvaluateKnownConstInt(Ctx).getExtValue();
    if (Hint && Hint->getOption() == LoopHintAttr::Unroll)
      return Hint->getState() == LoopHintAttr::Disable ? 1 : -1;
  }
  return 0;
}

/// Whether \p S is a library's way to release memory before an exception goes
/// on. An exception abandons the gradient, which may then leak.
static bool onlyCleansUp(const CXXTryStmt &S, const FunctionDecl &Owner) {
  const auto *Handler = cast<CompoundStmt>(S.getHandler(0)->getHandlerBlock());
  const auto *Last = dyn_cast_or_null<CXXThrowExpr>(Handler->body_back());
  // `shrink_to_fit` gives up if memory runs out.
  return isInSystemHeader(Owner) && S.getNumHandlers() == 1 &&
         ((Last && !Last->getSubExpr()) || baseName(Owner) == "_S_do_it");
}

static bool isLoop(const Stmt *S) {
  return isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(S);
}

FunctionLowering::Exits FunctionLowering::statement(const Stmt *S) {
  if (!S || isa<NullStmt>(S))
    return 0;
  auto Here = at(S->getBeginLoc());
  if (isLoop(S))
    return loopStatement(*S, 0);
  if (const auto *E = dyn_cast<Expr>(S)) {
    discard(E);
    return 0;
  }
  if (const auto *Directive = dyn_cast<OMPExecutableDirective>(S))
    return directive(*Directive);
  switch (S->getStmtClass()) {
  case Stmt::CompoundStmtClass: {
    const auto *Block = llvm::cast<CompoundStmt>(S);
    return sequence({Block->body_begin(), Block->size()});
  }
  case Stmt::DeclStmtClass:
    for (const clang::Decl *D : llvm::cast<DeclStmt>(S)->decls()) {
      const auto *Var = dyn_cast<VarDecl>(D);
      if (Var && Var->isStaticLocal())
        declareStatic(*Var, *llvm::cast<DeclStmt>(S));
      else if (Var && Var->hasLocalStorage())
        declare(*Var);
      else if (const auto *Typedef = dyn_cast<TypedefNameDecl>(D))
        evaluateLengths(Typedef->getUnderlyingType());
    }
    return 0;
  case Stmt::AttributedStmtClass: {
    const auto &Attributed = *llvm::cast<AttributedStmt>(S);
    const Stmt *Inner = Attributed.getSubStmt();
    return isLoop(Inner) ? loopStatement(*Inner, unrollCount(Attributed, Ctx))
                         : statement(Inner);
  }
  case Stmt::LabelStmtClass:
    return statement(llvm::cast<LabelStmt>(S)->getSubStmt());
  case Stmt::IfStmtClass:
    return ifStatement(*llvm::cast<IfStmt>(S));
  case Stmt::SwitchStmtClass:
    return switchStatement(*llvm::cast<SwitchStmt>(S));
  case Stmt::ReturnStmtClass:
    return returnStatement(*llvm::cast<ReturnStmt>(S));
  case Stmt::BreakStmtClass:
    return take(Break);
  case Stmt::ContinueStmtClass:
    return take(Continue);
  case Stmt::GotoStmtClass:
    return jump(*llvm::cast<GotoStmt>(S));
  case Stmt::CXXTryStmtClass:
    if (!onlyCleansUp(*llvm::cast<CXXTryStmt>(S), Decl))
      unsupported(*S);
    return statement(llvm::cast<CXXTryStmt>(S)->getTryBlock());
  case Stmt::GCCAsmStmtClass:
    assembly(*llvm::cast<GCCAsmStmt>(S));
    return 0;
  default:
    unsupported(*S);
    return 0;
  }
}

FunctionLowering::Exits
FunctionLowering::sequence(ArrayRef<const Stmt *> Statements) {
  size_t Depth = Cleanups.size();
  Exits Taken = 0;
  while (!Statements.empty()) {
    if (Taken) {
      Taken = skipToLabel(Statements, Taken);
    } else if (std::optional<Exits> Left = loopOfJumps(Statements)) {
      Taken = *Left;
      break;
    } else {
      Taken = statement(Statements.consume_front());
    }
  }
  leaveScope(Depth);
  return Taken;
}

FunctionLowering::Exits FunctionLowering::returnStatement(const ReturnStmt &S) {
  const Expr *Result = S.getRetValue();
  if (Result && ResultAddress)
    initialize({ResultAddress, Decl.getReturnType()}, Result);
  else if (Result)
    discard(Result);
  return take(Return);
}

FunctionLowering::Exits FunctionLowering::ifStatement(const IfStmt &S) {
  if (S.isConsteval())
    return sequence(S.isNegatedConsteval() ? S.getThen() : S.getElse());
  size_t Depth = Cleanups.size();
  statement(S.getInit());
  statement(S.getConditionVariableDeclStmt());
  Value *Condition = rvalue(S.getCond());
  Exits Taken = 0;
  if (Condition->isConstant()) {
    Taken = sequence(Condition->Int ? S.getThen() : S.getElse());
  } else {
    ir::Op *If = B.createIf(Condition);
    for (unsigned Arm : {0, 1}) {
      Inside Branch(B, If->Regions[Arm]);
      Taken |= sequence(Arm == 0 ? S.getThen() : S.getElse());
    }
  }
  leaveScope(Depth);
  return Taken;
}

FunctionLowering::Exits FunctionLowering::loopStatement(const Stmt &S,
                                                        int Unroll) {
  size_t Depth = Cleanups.size();
  LoopParts Parts;
  if (const auto *For = dyn_cast<ForStmt>(&S)) {
    statement(For->getInit());
    Parts = {For->getConditionVariable(),
             For->getCond(),
             For->getInc(),
             {For->getBody()}};
  } else if (const auto *While = dyn_cast<WhileStmt>(&S)) {
    Parts = {While->getConditionVariable(),
             While->getCond(),
             nullptr,
             {While->getBody()}};
  } else if (const auto *Do = dyn_cast<DoStmt>(&S)) {
    Parts = {nullptr, Do->getCond(), nullptr, {Do->getBody()}, false};
  } else {
    const auto &Range = llvm::cast<CXXForRangeStmt>(S);
    statement(Range.getInit());
    statement(Range.getRangeStmt());
    statement(Range.getBeginStmt());
    statement(Range.getEndStmt());
    Parts = {nullptr,
             Range.getCond(),
             Range.getInc(),
             {Range.getLoopVarStmt(), Range.getBody()}};
  }
  Exits Taken = loop(Parts, Unroll);
  leaveScope(Depth);
  return Taken;
}

FunctionLowering::Exits FunctionLowering::loop(const LoopParts &Parts,
                                               int Unroll) {
  auto Test = [&] {
    return Parts.Condition ? rvalue(Parts.Condition) : M.boolean(true);
  };
  // Runs the body, and says whether the loop goes on.
  Exits Taken = 0;
  auto Iteration = [&](bool TestsAgain) {
    llvm::SaveAndRestore OuterBreak(Broke, Flag{B.block()});
    llvm::SaveAndRestore OuterContinue(Continued, Flag{B.block()});
    Taken = sequence(Parts.Body);
    Value *Stays = hasNotTaken(Taken & ~Continue);
    auto Step = [&] {
      if (Parts.Increment)
        discard(Parts.Increment);
      return TestsAgain ? Test() : M.boolean(true);
    };
    return choose(Stays, Step, [&] { return M.boolean(false); });
  };

  // Macros wrap statements in `do { } while (0)`, which is no loop.
  if (!Parts.TestsFirst) {
    if (auto Again = Parts.Condition->getIntegerConstantExpr(Ctx);
        Again && Again->isZero()) {
      Iteration(/*TestsAgain=*/false);
      return Taken & ~(Break | Continue);
    }
  }

  bool TestsBefore = Parts.TestsFirst && !Parts.ConditionVariable;
  ir::Op *While = B.createWhile(TestsBefore ? Test() : M.boolean(true));
  While->Unroll = Unroll;
  if (PresumedLoc Where = Ctx.getSourceManager().getPresumedLoc(here());
      Where.isValid() && !isInSystemHeader(Decl))
    While->Text = literalOf((llvm::sys::path::filename(Where.getFilename()) +
                             ":" + Twine(Where.getLine()))
                                .str());
  ir::Loop Carried(*While);
  Inside Body(B, Carried.body());
  if (!Parts.ConditionVariable) {
    Carried.setNext(0, Iteration(/*TestsAgain=*/true));
    return Taken & ~(Break | Continue);
  }
  // The variable lives for one iteration, so the test moves into the body.
  size_t Depth = Cleanups.size();
  declare(*Parts.ConditionVariable);
  ir::Op *If = B.createIf(Test());
  {
    Inside Entered(B, If->Regions[0]);
    Carried.setNext(0, ir::addIfResult(*If, Iteration(/*TestsAgain=*/false),
                                       M.boolean(false)));
  }
  leaveScope(Depth);
  return Taken & ~(Break | Continue);
}

/// Whether control cannot reach the end of \p S.
static bool alwaysExits(const Stmt *S) {
  if (const auto *Block = dyn_cast<CompoundStmt>(S))
    return llvm::any_of(Block->body(), alwaysExits);
  return isa<BreakStmt, ContinueStmt, ReturnStmt>(S);
}

static bool hasLabel(const Stmt *S) {
  return isa<SwitchCase>(S) ||
         (isa<CompoundStmt>(S) && llvm::any_of(S->children(), hasLabel));
}

/// Adds \p S, or else its parts if it has labels. A label then stands alone.
static void addOpened(const Stmt *S,
                      SmallVectorImpl<const Stmt *> &Statements) {
  for (; isa<SwitchCase>(S); S = cast<SwitchCase>(S)->getSubStmt())
    Statements.push_back(S);
  if (!hasLabel(S))
    return Statements.push_back(S);
  for (const Stmt *Inner : S->children())
    addOpened(Inner, Statements);
}

/// Whether \p S has more labels than are among its \p Statements.
static bool hasNestedLabel(const SwitchStmt &S,
                           ArrayRef<const Stmt *> Statements) {
  const SwitchCase *Uncounted = S.getSwitchCaseList();
  for (const Stmt *Next : Statements)
    if (isa<SwitchCase>(Next))
      Uncounted = Uncounted->getNextSwitchCase();
  return Uncounted;
}

// Sections that fall into each other form a chain, and the switch enters at
// most one chain.
FunctionLowering::Exits FunctionLowering::switchStatement(const SwitchStmt &S) {
  size_t Depth = Cleanups.size();
  statement(S.getInit());
  statement(S.getConditionVariableDeclStmt());
  Value *Selector = rvalue(S.getCond());
  auto Compare = [&](Opcode Code, const Expr *Label) {
    return B.binary(Code, Selector, B.convert(rvalue(Label), Selector->Ty));
  };

  SmallVector<const Stmt *> Statements;
  if (S.getSwitchCaseList())
    addOpened(S.getBody(), Statements);
  std::vector<Section> Sections;
  Value *AnyCase = M.boolean(false);
  for (const Stmt *Next : Statements) {
    if (const auto *Label = dyn_cast<SwitchCase>(Next)) {
      if (Sections.empty() || !Sections.back().Body.empty())
        Sections.push_back({M.boolean(false)});
      const auto *Case = dyn_cast<CaseStmt>(Label);
      Section &Current = Sections.back();
      Current.IsDefault |= !Case;
      if (!Case)
        continue;
      Value *Matches = Case->getRHS()
                           ? B.both(Compare(Opcode::Ge, Case->getLHS()),
                                    Compare(Opcode::Le, Case->getRHS()))
                           : Compare(Opcode::Eq, Case->getLHS());
      Current.IsTarget = B.binary(Opcode::Or, Current.IsTarget, Matches);
      AnyCase = B.binary(Opcode::Or, AnyCase, Matches);
      continue;
    }
    hoistDeclarations(Next);
    if (!Sections.empty())
      Sections.back().Body.push_back(Next);
    else if (!isa<DeclStmt, NullStmt>(Next))
      unsupported(Next->getBeginLoc(), "a statement before the first 'case'");
  }
  if (hasNestedLabel(S, Statements))
    unsupported(S.getBeginLoc(), "a 'case' label inside another statement");

  SmallVector<ArrayRef<Section>> Chains;
  size_t First = 0;
  for (auto [I, Current] : llvm::enumerate(Sections)) {
    if (Current.IsDefault)
      Current.IsTarget =
          B.binary(Opcode::Or, Current.IsTarget, B.invert(AnyCase));
    if (I + 1 < Sections.size() && llvm::none_of(Current.Body, alwaysExits))
      continue;
    Chains.push_back(ArrayRef(Sections).slice(First, I + 1 - First));
    First = I + 1;
  }
  std::partition(Chains.begin(), Chains.end(), [](auto Chain) {
    return llvm::none_of(Chain, [](auto &Part) { return Part.IsDefault; });
  });

  llvm::SaveAndRestore OuterBreak(Broke, Flag{B.block()});
  Exits Taken = switchChains(Chains);
  leaveScope(Depth);
  return Taken & ~Break;
}

FunctionLowering::Exits
FunctionLowering::switchChains(ArrayRef<ArrayRef<Section>> Chains) {
  Exits Taken = 0;
  Inside Remaining(B, B.block());
  for (ArrayRef<Section> Chain : Chains) {
    SmallVector<Value *> Entered;
    for (const Section &Part : Chain)
      Entered.push_back(Entered.empty() ? Part.IsTarget
                                        : B.binary(Opcode::Or, Entered.back(),
                                                   Part.IsTarget));
    // The chain with `default` is last, and takes whatever is left.
    ir::Op *If = nullptr;
    if (llvm::none_of(Chain, [](auto &Part) { return Part.IsDefault; })) {
      If = B.createIf(Entered.back());
      B.moveToEnd(If->Regions[0]);
    }
    Entered.back() = M.boolean(true);
    Exits Earlier = 0;
    for (auto [Part, IsEntered] : llvm::zip(Chain, Entered)) {
      Value *Runs = B.both(IsEntered, hasNotTaken(Earlier));
      Inside Guard(B, Runs->is(1) ? B.block() : B.createIf(Runs)->Regions[0]);
      Earlier |= sequence(Part.Body);
    }
    Taken |= Earlier;
    if (If)
      B.moveToEnd(If->Regions[1]);
  }
  return Taken;
}

void FunctionLowering::statementExpression(
    const StmtExpr &E, llvm::function_ref<void(const Expr *)> Last) {
  llvm::SaveAndRestore<ir::Op *> Outer(Conditional, nullptr);
  size_t Depth = Cleanups.size();
  const CompoundStmt *Block = E.getSubStmt();
  for (const Stmt *S : Block->body()) {
    const auto *Result = dyn_cast<ValueStmt>(S);
    if (S == Block->body_back() && Result && Result->getExprStmt())
      Last(Result->getExprStmt());
    else if (statement(S))
      unsupported(S->getBeginLoc(), "a jump out of a statement expression");
  }
  leaveScope(Depth);
}

} // namespace clad::frontend
