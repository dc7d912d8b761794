//===- FunctionLowering.h - Lowers the body of one function ---------------===//
//
// Note [Exits]. The IR has no jumps. `break`, `continue`, `return` and `goto`
// set a flag, and whatever follows a statement that may have set one runs
// inside `if (!flag)`. Control thus always reaches the end of each block, which
// is the only place where destructors have to be called.
//
// A construct that the IR cannot express is recorded as the function's
// obstacle. Lowering carries on with undefined values, and its result is not
// used.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_FRONTEND_LOWER_FUNCTIONLOWERING_H
#define CLAD_FRONTEND_LOWER_FUNCTIONLOWERING_H

#include "Frontend/Program.h"

#include "clang/AST/StmtCXX.h"
#include "llvm/Support/SaveAndRestore.h"

namespace clang {
class OMPExecutableDirective;
} // namespace clang

namespace clad::frontend {

/// The object that a glvalue designates.
struct Place {
  /// Of the object, or of the record that holds the bit-field.
  Value *Address = nullptr;
  clang::QualType Ty;
  const clang::FieldDecl *BitField = nullptr;
  /// Whether it is, or is a part of, something marked non-differentiable.
  bool IsDetached = false;
};

/// The value of a `_Complex` number.
struct Complex {
  Value *Re = nullptr, *Im = nullptr;
};
/// Without C's care for infinities.
Complex textbookProduct(ir::Builder &B, Complex L, Complex R);

class FunctionLowering {
public:
  FunctionLowering(Program &P, const clang::FunctionDecl &Decl, ir::Function &F)
      : P(P), Ctx(P.Ctx), M(P.M), Decl(Decl), F(F), B(F.Body, F.Loc) {}

  std::optional<Obstacle> run();
  /// Instead, lowers only \p E, at the end of the function. The glvalues
  /// \p Opaque in it have the addresses \p Addresses, and an aggregate that it
  /// gives goes to \p Result.
  std::optional<Obstacle> runExpression(const clang::Expr &E,
                                        llvm::ArrayRef<clang::Expr *> Opaque,
                                        llvm::ArrayRef<Value *> Addresses,
                                        Value *Result);

private:
  /// A set of the ways in which a statement may be left early.
  using Exits = unsigned;
  /// The higher bits are those of labels.
  enum Exit : Exits { Break = 1, Continue = 2, Return = 4, FirstLabel = 8 };

  /// A flag of Note [Exits], which is declared when it is first needed.
  struct Flag {
    ir::Block *Home = nullptr;
    Value *Address = nullptr;
  };
  /// An object to destroy.
  struct Cleanup {
    Value *Address;
    clang::QualType Ty;
    /// The address of a bool that says whether it was constructed, if in doubt.
    Value *IsLive;
    bool OutlivesExpression;
  };
  struct LoopParts;
  struct Section;

  // LowerFunction.cpp: entry, exit and the lifetimes of objects.
  void bindParameters();
  void initializeMembers(const clang::CXXConstructorDecl &Constructor);
  void destroyMembers(const clang::CXXRecordDecl &Class);
  void forwardToLambda(const clang::CXXMethodDecl &Invoker);
  void declare(const clang::VarDecl &Var);
  void declareStatic(const clang::VarDecl &Var, const clang::DeclStmt &S);
  Value *allocate(ir::Builder &At, clang::QualType Ty, llvm::StringRef Name);
  Value *temporary(clang::QualType Ty, llvm::StringRef Name = "");
  void destroyLater(Value *Address, clang::QualType Ty,
                    bool OutlivesExpression);
  void destroy(Value *Address, clang::QualType Ty);
  void leaveScope(size_t Depth);
  void leaveExpression(size_t Depth);
  void runCleanup(const Cleanup &C);
  void unsupported(clang::SourceLocation Loc, const llvm::Twine &What);
  /// Records \p S as the obstacle.
  void unsupported(const clang::Stmt &S);

  // LowerStmt.cpp
  Exits statement(const clang::Stmt *S);
  Exits sequence(llvm::ArrayRef<const clang::Stmt *> Statements);
  Exits ifStatement(const clang::IfStmt &S);
  Exits switchStatement(const clang::SwitchStmt &S);
  Exits switchChains(llvm::ArrayRef<llvm::ArrayRef<Section>> Chains);
  Exits loopStatement(const clang::Stmt &S, int Unroll);
  Exits loop(const LoopParts &Parts, int Unroll);
  Exits returnStatement(const clang::ReturnStmt &S);
  void statementExpression(const clang::StmtExpr &E,
                           llvm::function_ref<void(const clang::Expr *)> Last);

  // LowerOpenMP.cpp
  Exits directive(const clang::OMPExecutableDirective &S);

  // LowerJumps.cpp
  Exits take(Exit Kind);
  Flag &flag(Exit Kind);
  Value *hasNotTaken(Exits Set);
  Exits jump(const clang::GotoStmt &S);
  /// The exits that lead to the labels in front of \p S.
  Exits exitsTo(const clang::Stmt *S) const;
  /// Lowers \p Statements up to the first that one of \p Taken leads to, and
  /// drops them. Returns the exits that are then still under way.
  Exits skipToLabel(llvm::ArrayRef<const clang::Stmt *> &Statements,
                    Exits Taken);
  /// Lowers \p Statements as a loop, if one of them jumps back to the first.
  std::optional<Exits>
  loopOfJumps(llvm::ArrayRef<const clang::Stmt *> Statements);
  /// Declares here what \p S declares, since a jump may pass over it.
  void hoistDeclarations(const clang::Stmt *S);
  void refuseStrayJumps(Exits Taken);

  // LowerLengths.cpp: variable-length arrays.
  void evaluateLengths(clang::QualType Ty);
  /// How many of its innermost elements an object of type \p Ty has.
  Value *elementCount(clang::QualType Ty);
  Value *variableSize(clang::QualType Ty);
  void declareVariableArray(const clang::VarDecl &Var);
  /// `alloca`
  Value *stackBlock(const clang::CallExpr &E);

  // LowerExpr.cpp: values of scalar type.
  Value *rvalue(const clang::Expr *E);
  Value *scalarExpression(const clang::Expr *E);
  Value *folded(const clang::Expr *E);
  Value *constant(const clang::APValue &Number, const ir::Type *Ty);
  Value *cast(const clang::CastExpr &E);
  Value *unary(const clang::UnaryOperator &E);
  Value *binary(const clang::BinaryOperator &E);
  Value *arithmetic(clang::BinaryOperatorKind Kind, Value *L, Value *R,
                    clang::QualType LeftTy, clang::QualType RightTy);
  Value *advance(Value *Pointer, Value *Count, clang::QualType PointerTy);
  Value *truth(Value *V);
  /// Evaluates \p E for its effects.
  void discard(const clang::Expr *E);
  /// Lowers the arm that \p Condition picks, and gives what it returns.
  Value *choose(Value *Condition, llvm::function_ref<Value *()> Then,
                llvm::function_ref<Value *()> Else);
  /// Handles the expressions that take their value from an inner one, whatever
  /// its category, which \p Lower evaluates.
  std::optional<Value *>
  lookThrough(const clang::Expr *E,
              llvm::function_ref<Value *(const clang::Expr *)> Lower);
  void bind(const clang::OpaqueValueExpr &E);

  // LowerPlace.cpp: glvalues.
  Place place(const clang::Expr *E);
  Place designate(const clang::Expr *E);
  /// The address of a glvalue, or of a temporary that holds a prvalue.
  Value *address(const clang::Expr *E);
  Place variable(const clang::ValueDecl &D, const clang::Expr &Use);
  Place member(Place Object, const clang::FieldDecl &Field);
  Place memberByPointer(const clang::BinaryOperator &E);
  Place castPlace(const clang::CastExpr &E);
  Place assignment(const clang::BinaryOperator &E);
  /// Applies `++` or `--`, and gives the old value too.
  Place increment(const clang::UnaryOperator &E, Value *&Old);
  Value *convertClass(Value *Object, const clang::CastExpr &E);
  Value *load(const Place &From);
  void store(const Place &To, Value *V);
  void copy(Value *To, const Place &From);
  Value *loadBits(const Place &From);
  void storeBits(const Place &To, Value *V);

  // LowerInit.cpp: initialisation, `new` and `delete`.
  void initialize(const Place &Target, const clang::Expr *Init);
  void initializeField(Value *Object, const clang::FieldDecl &Field,
                       const clang::Expr *Init);
  void aggregate(const clang::Expr *E, Value *To);
  void aggregateCast(const clang::CastExpr &E, Value *To);
  void initializeList(const clang::Expr &List,
                      llvm::ArrayRef<clang::Expr *> Inits,
                      const clang::Expr *Filler,
                      const clang::FieldDecl *UnionField, Value *To);
  void threeWayComparison(const clang::BinaryOperator &E, Value *To);
  void memberPointer(const clang::Expr &E, Value *To);
  void construct(const clang::CXXConstructExpr &E, Value *To,
                 clang::QualType Ty);
  Value *newExpression(const clang::CXXNewExpr &E);
  void initializeNewArray(const clang::CXXNewExpr &E, Value *First,
                          Value *Count);
  void deleteExpression(const clang::CXXDeleteExpr &E);
  /// Lowers \p Body for each index from \p First up to \p End.
  void repeat(Value *First, Value *End, llvm::function_ref<void(Value *)> Body);
  Value *integer(int64_t Number) { return M.constant(M.intTy(), Number); }

  // LowerComplex.cpp
  Complex complex(const clang::Expr *E);
  Complex complexArithmetic(const clang::BinaryOperator &E, Complex L,
                            Complex R);
  Complex convert(Complex Z, clang::QualType To);
  Complex loadComplex(const Place &From);
  void storeComplex(const Place &To, Complex Z);
  Place complexPart(Place Whole, unsigned Number);
  Place complexAssignment(const clang::BinaryOperator &E);

  // LowerVectors.cpp: the vector types of SSE and its kin.
  ir::Values lanes(const clang::Expr *E);
  /// Empty if \p E is no operation on lanes.
  ir::Values vectorExpression(const clang::Expr &E);
  ir::Values vectorArithmetic(clang::BinaryOperatorKind Kind,
                              const clang::BinaryOperator &E);

  // LowerCall.cpp
  /// \p Result is where an aggregate result goes.
  Value *call(const clang::CallExpr &E, Value *Result = nullptr);
  Value *indirectCall(const clang::CallExpr &E, Value *Result);
  Value *callByMethodPointer(const clang::CallExpr &E,
                             const clang::BinaryOperator &Callee,
                             Value *Result);
  Value *argument(const clang::Expr *E);
  Value *sharedCount(const clang::AtomicExpr &E);
  Value *finishCall(Invocation &Call);
  void launch(const clang::CUDAKernelCallExpr &E);
  void launchFromDevice(const clang::CUDAKernelCallExpr &E);
  void throwExpression(const clang::CXXThrowExpr &E);
  void assembly(const clang::GCCAsmStmt &S);

  /// Emits into another block while it lives.
  class Inside {
  public:
    Inside(ir::Builder &B, ir::Block *Block) : B(B), Outer(B.block()) {
      B.moveToEnd(Block);
    }
    Inside(const Inside &) = delete;
    ~Inside() { B.moveToEnd(Outer); }

  private:
    ir::Builder &B;
    ir::Block *Outer;
  };
  /// Gives operations the location \p Loc while the result lives.
  llvm::SaveAndRestore<ir::Location> at(clang::SourceLocation Loc) {
    return {B.Loc, Loc.isValid() ? locationOf(Loc) : B.Loc};
  }
  clang::SourceLocation here() const {
    return clang::SourceLocation::getFromRawEncoding(B.Loc.Raw);
  }

  Program &P;
  clang::ASTContext &Ctx;
  ir::Module &M;
  const clang::FunctionDecl &Decl;
  ir::Function &F;
  ir::Builder B;
  std::optional<Obstacle> Failure;

  /// The storage of each variable, and the value or address of each operand
  /// that is evaluated once and used later.
  llvm::DenseMap<const clang::ValueDecl *, Value *> Locals;
  llvm::DenseMap<const clang::OpaqueValueExpr *, Value *> Bound;
  /// Variables whose declaration a `case` jumps over.
  llvm::DenseSet<const clang::VarDecl *> Hoisted;
  llvm::DenseMap<const clang::ValueDecl *, clang::FieldDecl *> Captures;
  Value *Closure = nullptr;
  /// What `this` means here, and in a default member initialiser.
  Value *This = nullptr, *Initialized = nullptr;
  Value *ResultAddress = nullptr;
  /// Of the array element that is being initialised.
  Value *ElementIndex = nullptr;
  /// Variables that hold what `alloca` gave.
  ir::Values StackBlocks;

  Flag Broke, Continued, Returned;
  /// The labels that are jumped to, in the order of their exits.
  struct Label {
    const clang::LabelDecl *Decl;
    clang::SourceLocation FirstJump;
    Flag Jumped;
  };
  std::deque<Label> Labels;
  /// Those whose loops are being lowered.
  llvm::DenseSet<const clang::LabelDecl *> Repeating;
  llvm::DenseMap<const clang::Expr *, Value *> Lengths;
  std::vector<Cleanup> Cleanups;
  /// The outermost If of the expression being lowered, if it is inside one.
  /// Temporaries are declared before it, as they outlive its branches.
  ir::Op *Conditional = nullptr;
};

} // namespace clad::frontend

#endif // CLAD_FRONTEND_LOWER_FUNCTIONLOWERING_H
