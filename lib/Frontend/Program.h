//===- Program.h - Lowers a function and all that it calls ----------------===//
//
// The lowering is naive, as the passes clean up after it. Every variable is an
// Alloca, and a reference is a variable that holds a pointer. A function takes
// `this` first, then its parameters, then the address for a result that is an
// aggregate. The caller copies aggregate arguments and passes their addresses.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_FRONTEND_PROGRAM_H
#define CLAD_FRONTEND_PROGRAM_H

#include "Frontend/Selection.h"
#include "Frontend/Virtuals.h"
#include "IR/CustomRule.h"
#include "Support/Diagnostics.h"

#include "clang/AST/ExprCXX.h"
#include "llvm/ADT/MapVector.h"

namespace clang {
class Sema;
} // namespace clang

namespace clad::frontend {

inline ir::Location locationOf(clang::SourceLocation Loc) {
  return {Loc.getRawEncoding()};
}

/// What a name such as `clad::Tag` means; the first, if it is overloaded.
clang::NamedDecl *lookUp(clang::ASTContext &Ctx, llvm::StringRef Path);
bool hasAnnotation(const clang::Decl &D, llvm::StringRef Text);
/// Whether \p D is annotated as a constant.
bool isNonDifferentiable(const clang::Decl &D);
/// Whether \p F takes `this`.
bool hasObject(const clang::FunctionDecl &F);
bool isDeviceOnly(const clang::FunctionDecl &F);
/// The name of \p D as messages give it, in quotes.
std::string describe(const clang::NamedDecl &D);
/// A number for \p D that is the same in every pass over the file.
uint32_t hashOf(const clang::ValueDecl &D);

/// What the lowering needs from the rest of the compiler.
class Compiler {
public:
  virtual ~Compiler() = default;
  virtual clang::Sema &sema() = 0;
  /// Gives \p F its body, if it is a template instance that nothing has used.
  virtual void instantiate(const clang::FunctionDecl &F) = 0;
  /// The name of a new function that runs \p Statement, which uses no locals.
  virtual std::string outline(const clang::Stmt &Statement) = 0;
};

/// A construct of a function that the IR cannot express.
struct Obstacle {
  clang::SourceLocation Loc;
  std::string What;
  /// Whether it synchronises threads, so that running it once will not do.
  bool IsFatal = false;
};

/// A call whose arguments have been lowered.
struct Invocation {
  const clang::FunctionDecl &Callee;
  ir::Builder &B;
  /// The object, if the callee has one.
  Value *Object = nullptr;
  ir::Values Args = {};
  /// Where an aggregate result goes.
  Value *Result = nullptr;
  /// Null for a call that is not written as one.
  const clang::CallExpr *Site = nullptr;
  bool IsVirtual = false;
  /// Set by a model that knows the callee, but cannot express this use of it.
  bool IsUnsupported = false;

  /// The call whose operands() are \p Operands.
  static Invocation of(const clang::FunctionDecl &Callee, ir::Builder &B,
                       llvm::ArrayRef<Value *> Operands);
  ir::Values operands() const;
  /// The type of parameter \p I, or of the argument if it has no parameter.
  clang::QualType argumentType(unsigned I) const;
  clang::QualType resultType() const;
};

/// A derivative that the differentiated code itself calls.
struct NestedRequest {
  /// It calls the function, and is to call the derivative, with these too.
  ir::Op *Call;
  ir::Values Derivatives;
  Mode Kind;
  unsigned Order;
  bool AdjointOnly;
  Selection Chosen;
  /// What holds that call, if it is reached through a pointer.
  ir::Global *Entry = nullptr;
};

/// The IR of one request.
class Program {
public:
  Program(clang::ASTContext &Ctx, Names &Spell, Compiler &Host, bool OnDevice)
      : Ctx(Ctx), Spell(Spell), Host(Host), Ty(Ctx, Spell, M),
        OnDevice(OnDevice) {}

  clang::ASTContext &Ctx;
  Names &Spell;
  Compiler &Host;
  ir::Module M;
  Types Ty;
  Virtuals Dispatch{*this};
  bool CallsRuntime = false, CallsRealloc = false;
  /// The Externals with ir::Role::Link, and their callees.
  std::vector<std::pair<ir::Op *, const clang::FunctionDecl *>> Links;
  /// A View in the Body of a parallel loop. Its Bytes end with its last
  /// element.
  struct CapturedView {
    ir::Function *Body;
    Value *Address;
    const clang::CXXRecordDecl *Class;
    Value *Bytes;
  };
  std::vector<CapturedView> CapturedViews;
  /// Which custom derivatives to look for. Set it before anything is lowered.
  enum RuleKinds : uint8_t { Pullbacks = 1, Pushforwards = 2, BothRules = 3 };
  RuleKinds Needs = Pullbacks;
  /// How often the code is differentiated, by nested requests too. Likewise.
  unsigned Order = 1;
  std::vector<NestedRequest> Nested;
  clang::SourceLocation RequestedAt;
  /// Whether to name the functions of headers that could be given a rule.
  bool GivesHints = false;
  /// What the lowering has to say. finish() passes it on.
  Diagnostics Messages;

  /// The function for \p Decl. It has parameters, and gets its body in
  /// finish().
  ir::Function *function(const clang::FunctionDecl &Decl);
  /// The same for the function of a request, which gets its own rules.
  ir::Function *requested(const clang::FunctionDecl &Decl);
  /// The same, for a request whose derivative is called \p
  /// Name. If the user has written a gradient of that name, it gets that
  /// gradient.
  ir::Function *withGradient(const clang::FunctionDecl &Decl,
                             llvm::StringRef Name,
                             const std::vector<bool> &Selected);
  /// Likewise, for the derivative by the number that is operand \p By.
  ir::Function *withPartial(const clang::FunctionDecl &Decl,
                            llvm::StringRef Name, unsigned By);
  /// A new function with the parameters of \p Decl.
  ir::Function *declare(const clang::FunctionDecl &Decl);
  /// Lowers every function that \p Root needs. Those that cannot be lowered
  /// become Externals where that is sound, and errors elsewhere. So do the
  /// kernels that host code names.
  void finish(ir::Function &Root, Diagnostics &Diags);

  /// Whether the code that is being lowered runs on the GPU.
  bool isOnDevice() const { return OnDevice; }
  /// Whether host code names a kernel, or calls CUDA's runtime.
  bool usesCuda() const { return CallsRuntime || !Kernels.empty(); }
  /// The functions that have been lowered as host code.
  std::vector<const clang::FunctionDecl *> hostFunctions() const;

  /// Emits a model of the callee, a Call or an External, and returns the result
  /// if that is a scalar.
  Value *call(Invocation &Call);
  /// The same, whatever rules and annotations the callee has.
  Value *callWithoutRules(Invocation &Call);
  /// Adds the variables that \p Decl uses, directly or not, to \p External.
  /// Returns whether it cooperates with other threads.
  bool addHiddenEffects(const clang::FunctionDecl &Decl, ir::Op &External);
  void addHiddenEffects(const clang::Expr &Init, ir::Op &External);
  /// The declaration of the custom derivative that \p F would need.
  std::string ruleToWrite(const clang::FunctionDecl &F) const;
  /// Whether \p Class is marked non-differentiable, itself or by its Tag.
  bool isConstant(const clang::RecordDecl &Class);

  /// The addresses of things that outlive a call.
  Value *global(const clang::VarDecl &Var);
  Value *global(const clang::FunctionDecl &Function);
  Value *global(const clang::StringLiteral &Literal);
  Value *typeInfo(clang::QualType Of);

private:
  struct Lowered {
    const clang::FunctionDecl *Decl;
    std::optional<Obstacle> Failure;
    bool OnDevice;
  };

  // RuleCalls.cpp
  ir::CustomRule &addRule(const clang::FunctionDecl &F);
  ir::CustomRule *ruleFor(const clang::FunctionDecl &F);
  void refuseRulesOfInterfaces(const clang::FunctionDecl &F,
                               const clang::FunctionDecl &Through);
  Value *callWithRules(Invocation &Call, ir::CustomRule &Rule);
  /// A function that stands for \p F, and has \p Rule if that is not null.
  ir::Function *withRules(const clang::FunctionDecl &F, ir::CustomRule *Rule);
  /// Makes Externals of the calls and rules that give the GPU work.
  void hideDeviceRules();
  void hideDeviceWork(ir::Function &Adapter);
  void hintAtRule(const Invocation &Call);

  // RuleExtras.cpp
  /// The `_stand_in` that is to replace this call, if any.
  const clang::FunctionDecl *standInFor(const Invocation &Call);
  /// Notes the `_effects` of \p F, if it has one. \p Derivative is the rule
  /// that will be used.
  void declareEffects(const clang::FunctionDecl &F,
                      const clang::FunctionDecl &Derivative,
                      ir::CustomRule &Rule);

  // Models/KokkosLoops.cpp
  /// Gives the loops that call `data()` the whole span of their Views. Returns
  /// whether there is more to lower.
  bool widenFlatViews();

  ir::Function *forwarder(const clang::FunctionDecl &Target);
  void finishSide(ir::Function &Root, Diagnostics &Diags);
  /// Returns whether there is more to lower.
  bool replaceLinks();
  void finishKernel(const clang::FunctionDecl &Decl, ir::Global &Named);

  void replaceWithExternal(ir::Op &Call, const Lowered &Callee,
                           ir::Location Here, Diagnostics &Diags);

  /// A function is lowered once for each side that uses it.
  using Key = std::pair<const void *, unsigned>;
  Key keyOf(const clang::FunctionDecl &F) const {
    return {F.getCanonicalDecl(), OnDevice};
  }

  bool OnDevice;
  /// How many of Bodies have been lowered.
  size_t Finished = 0;
  std::vector<std::pair<const clang::FunctionDecl *, ir::Global *>> Kernels;
  llvm::DenseMap<Key, Value *> FunctionAddresses;
  llvm::DenseMap<Key, ir::Function *> Functions;
  llvm::MapVector<ir::Function *, Lowered> Bodies;
  llvm::DenseMap<const void *, Value *> Globals;
  std::deque<ir::CustomRule> Rules;
  struct HostWrapper {
    ir::Function *F;
    const clang::FunctionDecl *Callee;
    ir::CustomRule *Rule;
  };
  std::vector<HostWrapper> HostWrappers;
  llvm::DenseMap<Key, ir::CustomRule *> RuleOf;
  llvm::DenseMap<Key, const clang::FunctionDecl *> StandIns;
  /// The functions that have an `_effects`, and their rules.
  llvm::DenseSet<Key> AsWritten;
  llvm::DenseMap<const clang::RecordDecl *, bool> Constants;
};

inline Value *resultOf(ir::Op *O) {
  return O->Results.empty() ? nullptr : O->result();
}

inline constexpr const char *RunsAsWritten =
    "it has a custom derivative that uses the GPU, and that has no derivative; "
    "take differences of clad::gradient";

/// A call of a function whose results are known by now.
ir::Op *callOf(ir::Builder &B, ir::Function &Callee,
               llvm::ArrayRef<Value *> Operands);

/// Whether a value of type \p Ty holds a real, or soon leads to one.
bool leadsToReals(const ir::Type *Ty, unsigned Depth = 3);

/// \p V without its derivative, or without its adjoint if it is a pointer.
Value *detach(ir::Builder &B, Value *V);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_PROGRAM_H
