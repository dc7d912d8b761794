//===- IR.h - A typed, structured, single-assignment IR -------------------===//
//
// A function is a block; a block is a list of operations that ends in a Yield;
// branches and loops are operations that hold blocks. Nothing jumps, so each
// construct has one entry and one exit and can be run backwards. A value is
// visible after its definition, in its block and the blocks nested there.
// Ops.def describes each operation.
//
// The module owns everything and frees nothing until it dies, so a pointer to
// an erased operation stays valid.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_IR_IR_H
#define CLAD_IR_IR_H

#include "IR/Effect.h"
#include "IR/Type.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/simple_ilist.h"

#include <functional>
#include <optional>

namespace clad::ir {

inline constexpr int64_t WarpSize = 32;

class Block;
class Function;
class Module;
class Op;
struct CustomRule;

enum class Opcode : uint8_t {
#define CLAD_OP(Name, Mnemonic, Pure, Class) Name,
#include "IR/Ops.def"
};
llvm::StringRef mnemonic(Opcode Code);

/// How derivatives pass through an operation. Ops.def gives each opcode's.
enum class DerivativeClass : uint8_t {
  /// By the partial derivatives of Differentiator/Partials.cpp.
  Partials,
  /// Both modes have a rule of their own for it.
  Structural,
  /// Its result is a truth value, an address or a step function of its
  /// operands, or it has none.
  Constant,
  /// The program itself stops derivatives here.
  Detached,
  /// A derivative that would have to pass is an error, unless a role has a
  /// rule.
  Refused,
  /// Only a reverse sweep has it, and that is not differentiated.
  Reverse
};

enum class Role : uint8_t {
#define CLAD_ROLE(Name, Spelling) Name,
#include "IR/Roles.def"
};

/// Four groups of x, y and z.
enum class Geometry : uint8_t {
  ThreadX,
  ThreadY,
  ThreadZ,
  BlockX,
  BlockY,
  BlockZ,
  BlockDimX,
  BlockDimY,
  BlockDimZ,
  GridDimX,
  GridDimY,
  GridDimZ
};
/// Other stands for the integer-only kinds: and, or, xor, inc, dec.
enum class AtomicKind : uint8_t { Add, Sub, Min, Max, Exch, Cas, Other };
enum class BarrierKind : uint8_t { Plain, Count, And, Or };
enum class ShuffleKind : uint8_t { Index, Up, Down, Xor };
/// In a gated product, a derivative of 0 hides an infinity or a NaN.
enum class TileKind : uint8_t { Product, GatedProduct, Transpose };
/// All and Any turn a bool into a bool, and Ballot into a mask. Match turns any
/// scalar into the mask of the lanes that hold the same. Active ignores both
/// operands and gives the mask of the lanes that are here.
enum class VoteKind : uint8_t { All, Any, Ballot, Match, Active };

/// Which other threads may touch the same element of an adjoint at the same
/// time.
enum class Sharing : uint8_t {
  Unknown,      ///< Any, and the element may also be in thread-local memory.
  Scattered,    ///< Any.
  Owned,        ///< None.
  Neighbouring, ///< Any, and neighbouring lanes probably do.
  Block         ///< The whole block does, and all of it gets here together.
};

enum class Space : uint8_t { Local, Shared, Global, Constant };

struct InlineSite;
/// A place in the user's source, and the calls through which it was inlined.
struct Location {
  uint64_t Raw = 0; ///< Meaningful to the front end alone; 0 is nowhere.
  const InlineSite *InlinedAt = nullptr;
};
struct InlineSite {
  Location Call;
  std::string Callee;
};

/// A line of the user's source, or line 0.
struct SourceLine {
  llvm::StringRef Path;
  unsigned Number = 0;

  /// As in `heat.cu:12`, escaped for a string literal or a comment.
  std::string text() const;
};

/// A variable that outlives a call, a string literal, or a function.
struct Global {
  std::string Name;
  /// A C++ lvalue that names it. Empty for a variable that the generated code
  /// must declare, such as a function's `__shared__` array.
  std::string Spelling;
  const Type *Ty = nullptr;
  Space Where = Space::Global;
  uint64_t Align = 0; ///< If greater than the type's.
  bool IsConst = false;
  /// `extern __shared__ Ty Name[]`. All such arrays start at one address.
  bool IsDynamic = false;
  /// The adjoint of a variable. If that is shared, the emitter finds room for
  /// it. Otherwise it is the scratch adjoint with this number, and Spelling
  /// still names the primal.
  bool IsAdjoint = false;
  unsigned Scratch = 0;
  /// Who can name it. Hidden is on the device, and private to a function.
  enum SideType : uint8_t { Host, Device, Managed, Hidden } Side = Host;
  /// Of one that is not the host's: the same in every pass over the file.
  uint32_t Id = 0;
  /// A kernel must take it to have an adjoint before the launch, and after.
  bool IsSelected = false;
  /// Whether other files can name it.
  bool IsExported = false;
  /// The body, if this is a function and it could be lowered.
  Function *Body = nullptr;
};

class Value {
public:
  enum KindType : uint8_t { Result, Argument, Constant, Undefined, Address };

  KindType Kind = Result;
  const Type *Ty = nullptr;
  /// What the user called it, if anything. Need not be unique.
  std::string Name;
  Op *Def = nullptr;      ///< Of a result.
  Block *Owner = nullptr; ///< Of an argument.
  /// Of a constant that is a bool, a pointer or an integer (extended by sign
  /// or with zeros, as its type demands).
  int64_t Int = 0;
  long double Real = 0;  ///< Of a real constant.
  Global *Var = nullptr; ///< Of an address.

  bool isConstant() const { return Kind == Constant; }
  bool isUndefined() const { return Kind == Undefined; }
  /// Whether this is the constant \p Number.
  bool is(int Number) const;
  /// The defining operation, if it has this opcode.
  Op *definedBy(Opcode Code) const;
  /// The defining block, or null for a value that is visible everywhere.
  Block *block() const;
  /// The position among the results or arguments.
  unsigned position() const;

  /// Makes every use, present or future, a use of \p Other.
  void replaceWith(Value *Other);
  /// What this value has been replaced with, or itself.
  Value *resolve();

private:
  Value *Replacement = nullptr;
};

using Values = llvm::SmallVector<Value *, 4>;

/// What an operation holds besides values and blocks. See Ops.def.
struct Attributes {
  Location Loc;
  const Type *Ty = nullptr;
  int64_t Imm = 0;
  /// More numbers, whose meaning goes with the role.
  llvm::SmallVector<int64_t, 0> Data;
  std::string Text, Spelling, Reason;
  /// Of an External or a step: one for each operand.
  EffectList Effects;
  ir::Role Role = ir::Role::None;
  Function *Callee = nullptr;
  /// Loops: the user's `#pragma unroll` count, -1 if it has none, else 0.
  int Unroll = 0;
#define CLAD_FLAG(Name, Spelling) bool Name = false;
#include "IR/Flags.def"
};

class Op : public llvm::ilist_node<Op>, public Attributes {
public:
  Opcode Code = Opcode::Yield;
  Block *Parent = nullptr;
  Values Results;
  llvm::SmallVector<Block *, 2> Regions;

  bool is(Opcode Other) const { return Code == Other; }
  /// Whether it is an External that derivatives must not have to pass through.
  bool isUnknown() const { return is(Opcode::External) && !IsInert; }
  /// Makes this External unknown code. \p Why completes "cannot differentiate".
  void setUnknown(llvm::StringRef Why) {
    IsInert = false;
    Reason = Why;
  }
  bool isLoop() const { return is(Opcode::For) || is(Opcode::While); }
  bool isComparison() const { return Code >= Opcode::Eq && Code <= Opcode::Ge; }
  /// Whether the results depend on the operands alone, and nothing else
  /// happens.
  bool isPure() const;
  DerivativeClass derivativeClass() const;
  /// Whether it is a Launch, a Copy or a Fill.
  bool isStep() const { return Code >= Opcode::Launch && Code <= Opcode::Fill; }
  /// Whether it has Effects.
  bool isOpaque() const { return is(Opcode::External) || isStep(); }
  /// Whether other threads must take part.
  bool isCollective() const {
    return Code >= Opcode::Barrier && Code <= Opcode::Vote;
  }
  bool isBarrier() const { return isCollective() && Code < Opcode::Shuffle; }
  /// Whether it only makes results of the operands of a warp's lanes.
  bool mixesLanes() const { return isCollective() && !isBarrier(); }
  template <class Enum> Enum kind() const { return static_cast<Enum>(Imm); }
  template <class Enum> void setKind(Enum K) { Imm = static_cast<int64_t>(K); }

  unsigned numOperands() const { return Operands.size(); }
  Value *operand(unsigned I) const { return Operands[I]->resolve(); }
  Values operands() const;
  void setOperand(unsigned I, Value *V) { Operands[I] = V; }
  void setOperands(llvm::ArrayRef<Value *> New) { Operands = Values(New); }
  void addOperand(Value *V) { Operands.push_back(V); }
  void eraseOperand(unsigned I) { Operands.erase(Operands.begin() + I); }
  Value *result(unsigned I = 0) const { return Results[I]; }
  Value *addResult(const Type *ResultTy, llvm::StringRef Name = "");
  Block *addRegion();

  Module &module() const { return *Home; }
  Function *function() const;
  /// The If or loop that holds this operation, if any.
  Op *parentOp() const;
  /// The operation in \p B that is or holds this one, if any.
  Op *ancestorIn(const Block *B);
  Op *next();
  Op *previous();

  void erase();
  void moveBefore(Op *Position);
  /// Replaces the results with \p New and erases the operation.
  void replaceWith(llvm::ArrayRef<Value *> New);
  /// Visits this operation and then those inside it.
  void walk(llvm::function_ref<void(Op &)> Visit);
  /// Whether this operation, or one inside it, satisfies \p Test.
  bool any(llvm::function_ref<bool(Op &)> Test);
  /// The values that it, or anything inside it, uses but does not define.
  Values freeValues();

private:
  friend class Module;
  Values Operands;
  Module *Home = nullptr;
};

class Block {
public:
  Values Args;
  llvm::simple_ilist<Op> Ops;
  Op *Parent = nullptr;   ///< Null for the body of a function.
  Function *Of = nullptr; ///< Set for the body of a function.

  Op *front() { return &Ops.front(); }
  Op *yield() { return &Ops.back(); }
  bool empty() { return front() == yield(); }
  Value *addArg(const Type *Ty, llvm::StringRef Name = "");
  /// A copy of the list, which stays valid while the block changes.
  std::vector<Op *> snapshot();
  /// Whether \p Other is this block or is nested in it.
  bool encloses(const Block *Other) const;
  /// Visits every operation, outer ones first. The visitor may erase or move
  /// the operation that it is given.
  void walk(llvm::function_ref<void(Op &)> Visit);
  /// Moves all but the Yield to just before \p Position.
  void spliceBefore(Op *Position);
};

/// The values that a For or a While carries from one iteration to the next.
class Loop {
public:
  explicit Loop(Op &L) : L(&L), IsFor(L.is(Opcode::For)) {}

  Block *body() const { return L->Regions[0]; }
  Value *iteration() const { return body()->Args[0]; }
  Value *trips() const { return L->result(0); }
  /// A For's variable.
  Value *variable() const { return body()->Args[1]; }

  unsigned size() const { return L->Results.size() - 1; }
  Value *initial(unsigned I) const { return L->operand(firstInitial() + I); }
  Value *current(unsigned I) const { return body()->Args[firstCurrent() + I]; }
  Value *next(unsigned I) const { return body()->yield()->operand(I); }
  Value * final(unsigned I) const { return L->result(I + 1); }
  void setNext(unsigned I, Value *V) const {
    body()->yield()->setOperand(I, V);
  }
  /// Carries one more value, at first unchanged, and returns its number.
  unsigned add(Value *Initial, llvm::StringRef Name = "") const;
  void erase(unsigned I) const;

private:
  unsigned firstInitial() const { return IsFor ? 3 : 0; }
  unsigned firstCurrent() const { return IsFor ? 2 : 1; }

  Op *L;
  bool IsFor;
};

/// What is known of a parameter besides its type.
struct Parameter {
  /// The parameter is a record passed by value, and the argument its address.
  /// Only a kernel has these: other callers make the copy themselves.
  bool IsByValue = false;
  bool IsRestrict = false;
  /// It points to adjoints, which never overlap the primal's memory. With
  /// IsByValue, it is an ordinary pointer to the adjoint of such a record.
  bool IsAdjoint = false;
  /// The floating-point type that a host program keeps in the memory behind
  /// it, if the kernel uses that as something else. A pool holds more besides.
  const Type *Holds = nullptr;
  bool IsPool = false;
};

/// The arguments of the body are the parameters, and it yields the results.
class Function {
public:
  std::string Name;
  Location Loc;
  Block *Body = nullptr;
  std::vector<Parameter> Params;
  bool IsKernel = false;
  /// It is a device function whose gradient a kernel of the user's calls.
  bool IsInKernel = false;
  /// It is host code that gives the GPU work, or allocates CUDA's memory.
  bool UsesDevice = false;
  /// What this kernel leaves in the primal's memory is of no interest.
  bool DiscardsPrimal = false;
  /// The launcher checks that the pointers among the arguments do not overlap.
  bool HasDistinctArguments = false;
  /// It may need nothing of the launch that is a bet; see Conditions.h.
  bool IsCautious = false;
  /// Each launch of this kernel is two; see Legalize/TwoLaunches.cpp.
  bool IsRunTwice = false;
  /// Its threads gather the terms of a stencil, and mostly wait for their
  /// loads.
  bool IsGathered = false;
  /// The C++ compiler must not inline it.
  bool IsStage = false;
  /// From `__launch_bounds__`, or 0.
  unsigned MaxThreads = 0;
  /// The registers that a thread should make do with, or 0 for any number.
  unsigned MostRegisters = 0;
  /// Of a launched kernel: an identifier that is the same in every pass over
  /// the file, and the kernel as the user wrote it.
  std::string Label;
  const Global *Original = nullptr;
  /// It differs from that kernel, so its twin always runs.
  bool IsGenerated = false;
  /// If it wraps a call that has custom derivatives. It is then not inlined.
  const CustomRule *Custom = nullptr;

  bool isOnDevice() const { return IsKernel || IsInKernel; }

  Value *addParam(const Type *Ty, llvm::StringRef ParamName,
                  Parameter Info = {});
  Module &module() const { return Body->yield()->module(); }
  /// This function, then all that it calls directly or not.
  std::vector<Function *> reachable();
  /// Visits every operation of those functions.
  void walkAll(llvm::function_ref<void(Op &)> Visit);
  /// Whether one of those operations satisfies \p Test.
  bool any(llvm::function_ref<bool(Op &)> Test);
};

class Module : public TypeTable {
public:
  Module() = default;
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;

  Function *createFunction(llvm::StringRef Name);
  /// The address of a new global.
  Value *createGlobal(Global Var);
  /// An operation that is in no block yet.
  Op *createOp(Opcode Code);
  /// A block that holds a Yield of nothing.
  Block *createBlock();
  Value *createValue(Value::KindType Kind, const Type *Ty);
  const InlineSite *createSite(Location Call, llvm::StringRef Callee);

  /// \p Number as a constant of any scalar type. A pointer's 0 is null.
  Value *constant(const Type *Ty, int64_t Number);
  Value *realConstant(const Type *Ty, long double Number);
  Value *boolean(bool Truth) { return constant(boolTy(), Truth); }
  Value *undefined(const Type *Ty);
  /// A number that no other caller gets.
  int64_t freshId() { return ++LastId; }

  std::deque<Function> &functions() { return Functions; }

  /// Where \p Loc is, or else the user's call that leads into its library.
  SourceLine lineOf(Location Loc) const;
  /// The front end's part of that. It gives line 0 in a library.
  std::function<SourceLine(uint64_t Raw)> FindLine;
  /// Whether debuggers and profilers are to see those lines in generated code.
  bool WantsLineTable = false;

private:
  std::deque<Function> Functions;
  std::deque<Global> Globals;
  std::deque<Op> AllOps;
  std::deque<Block> Blocks;
  std::deque<Value> AllValues;
  std::deque<InlineSite> Sites;
  std::map<std::tuple<const Type *, int64_t, int64_t>, Value *> Constants;
  llvm::DenseMap<const Type *, Value *> Undefineds;
  int64_t LastId = 0;
};

/// The number of operands of the row \p Name of MathFunctions.def, if it
/// exists.
std::optional<unsigned> mathArity(llvm::StringRef Name);

} // namespace clad::ir

#endif // CLAD_IR_IR_H
