//===- NarrowModels.cpp - __half, __nv_bfloat16 and their pairs -----------===//
//
// CUDA writes these in inline assembly. Here each operation is done in float,
// lane by lane, and its result is rounded. For sums, products and quotients
// that gives the same bits.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Models/Library.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {
namespace {

/// The numbers of a value, as floats.
using Floats = ir::Values;

/// How many narrow reals the class \p Ty is, or 0.
unsigned narrowLanes(QualType Ty) {
  const RecordDecl *Class = Ty.getNonReferenceType()->getAsRecordDecl();
  if (!Class || !Class->getIdentifier())
    return 0;
  return llvm::StringSwitch<unsigned>(Class->getName())
      .Cases({"__half", "__nv_bfloat16"}, 1)
      .Cases({"__half2", "__nv_bfloat162"}, 2)
      .Default(0);
}

/// Whether the models can read and write a \p Ty.
bool hasLanes(QualType Ty) {
  Ty = Ty.getNonReferenceType();
  const RecordDecl *Class = Ty->getAsRecordDecl();
  return narrowLanes(Ty) || (Ty->isArithmeticType() && isScalar(Ty)) ||
         (Class && Class->getName() == "float2");
}

class NarrowModel {
public:
  NarrowModel(Program &P, Invocation &Call)
      : P(P), B(Call.B), Call(Call), Float(P.M.realTy(32)) {}

  Modelled method(const CXXMethodDecl &Method);
  Modelled overloaded(OverloadedOperatorKind Operator);
  Modelled function(StringRef Name);

private:
  Floats read(Value *Address, QualType Ty);
  void write(Value *Address, QualType Ty, const Floats &Numbers);
  Floats argument(unsigned I);
  Modelled give(const Floats &Numbers);
  /// Applies \p Compute to each lane of the first \p Arity arguments.
  Floats each(unsigned Arity,
              llvm::function_ref<Value *(const Floats &)> Compute);
  Floats binary(Opcode Code) {
    return each(2, [&](const Floats &X) { return B.binary(Code, X[0], X[1]); });
  }
  Value *isNaN(Value *V) { return B.binary(Opcode::Ne, V, V); }
  Value *number(int N) { return P.M.constant(Float, N); }
  Value *compute(StringRef Name, const Floats &X);
  Value *limit(StringRef Suffix, Value *V, const Floats &X);
  Modelled compare(StringRef Name, bool IsTrueIfUnordered);
  Modelled move(StringRef Name);
  Modelled atomicAdd();

  Program &P;
  ir::Builder &B;
  Invocation &Call;
  const ir::Type *Float;
};

} // namespace

Floats NarrowModel::read(Value *Address, QualType Ty) {
  Floats Numbers;
  B.forEachScalar(
      P.Ty.memory(Ty), Address,
      [&](ir::Builder &At, const ir::Type *Part, ArrayRef<Value *> Element) {
        Value *V = At.load(Element[0], Part->Canonical);
        V->Def->IsVolatile = Ty.isVolatileQualified();
        Numbers.push_back(At.convert(V, Float));
      });
  return Numbers;
}

/// One number fills both lanes of a pair.
void NarrowModel::write(Value *Address, QualType Ty, const Floats &Numbers) {
  unsigned Lane = 0;
  B.forEachScalar(
      P.Ty.memory(Ty), Address,
      [&](ir::Builder &At, const ir::Type *Part, ArrayRef<Value *> Element) {
        Value *V = Numbers[Lane++ % Numbers.size()];
        At.store(Element[0], At.convert(V, Part->Canonical))->IsVolatile =
            Ty.isVolatileQualified();
      });
}

Floats NarrowModel::argument(unsigned I) {
  QualType Ty = Call.argumentType(I);
  if (!Call.Args[I]->Ty->isPointer())
    return {B.convert(Call.Args[I], Float)};
  return read(Call.Args[I], Ty.getNonReferenceType());
}

/// A result that is one bool says whether all lanes hold.
Modelled NarrowModel::give(const Floats &Numbers) {
  QualType Ty = Call.resultType();
  if (isAggregate(Ty)) {
    write(Call.Result, Ty.getUnqualifiedType(), Numbers);
    return nullptr;
  }
  return B.convert(Numbers.size() == 1 ? Numbers[0]
                                       : B.both(Numbers[0], Numbers[1]),
                   P.Ty.value(Ty));
}

Floats NarrowModel::each(unsigned Arity,
                         llvm::function_ref<Value *(const Floats &)> Compute) {
  SmallVector<Floats, 2> ByLane(narrowLanes(Call.argumentType(0)));
  for (unsigned I = 0; I < Arity; ++I)
    for (auto [Operands, V] : llvm::zip(ByLane, argument(I)))
      Operands.push_back(V);
  return Floats(llvm::map_range(ByLane, Compute));
}

Modelled NarrowModel::method(const CXXMethodDecl &Method) {
  QualType Self = Method.getFunctionObjectParameterType();
  if (isa<CXXConversionDecl>(Method)) {
    // CUDA saturates conversions to integers, which have no derivative.
    QualType Ty = Method.getReturnType();
    if (!Ty->isFloatingType() && !Ty->isBooleanType())
      return std::nullopt;
    return give(read(Call.Object, Self));
  }
  bool IsAssignment = Method.getOverloadedOperator() == OO_Equal;
  if (Call.Args.empty() || (!IsAssignment && !isa<CXXConstructorDecl>(Method)))
    return std::nullopt;
  Floats Numbers;
  for (unsigned I = 0; I < Call.Args.size(); ++I)
    Numbers.append(argument(I));
  write(Call.Object, Self, Numbers);
  return IsAssignment ? Call.Object : nullptr;
}

static std::optional<Opcode> opcodeOf(StringRef Name) {
  return llvm::StringSwitch<std::optional<Opcode>>(Name)
      .Cases({"+", "++", "+=", "add"}, Opcode::Add)
      .Cases({"-", "--", "-=", "sub"}, Opcode::Sub)
      .Cases({"*", "*=", "mul"}, Opcode::Mul)
      .Cases({"/", "/=", "div"}, Opcode::Div)
      .Cases({"==", "eq"}, Opcode::Eq)
      .Cases({"!=", "ne"}, Opcode::Ne)
      .Cases({"<", "lt"}, Opcode::Lt)
      .Cases({"<=", "le"}, Opcode::Le)
      .Cases({">", "gt"}, Opcode::Gt)
      .Cases({">=", "ge"}, Opcode::Ge)
      .Default(std::nullopt);
}

Modelled NarrowModel::overloaded(OverloadedOperatorKind Operator) {
  std::optional<Opcode> Code = opcodeOf(getOperatorSpelling(Operator));
  if (!Code || !narrowLanes(Call.argumentType(0)))
    return std::nullopt;
  QualType Target = Call.argumentType(0).getNonReferenceType();
  if (Operator == OO_PlusPlus || Operator == OO_MinusMinus) {
    bool IsPostfix = Call.Args.size() == 2;
    if (IsPostfix)
      give(argument(0));
    write(Call.Args[0], Target, each(1, [&](const Floats &X) {
            return B.binary(*Code, X[0], number(1));
          }));
    return IsPostfix ? nullptr : Call.Args[0];
  }
  if (Call.Args.size() == 1)
    return give(each(1, [&](const Floats &X) {
      return Operator == OO_Plus ? X[0] : B.unary(Opcode::Neg, X[0]);
    }));
  if (!Call.Callee.getReturnType()->isReferenceType())
    return give(binary(*Code));
  write(Call.Args[0], Target, binary(*Code));
  return Call.Args[0];
}

Value *NarrowModel::compute(StringRef Name, const Floats &X) {
  if (std::optional<Opcode> Code = opcodeOf(Name))
    return B.binary(*Code, X[0], X[1]);
  if (Name == "neg")
    return B.unary(Opcode::Neg, X[0]);
  if (Name == "rcp")
    return B.binary(Opcode::Div, number(1), X[0]);
  if (Name == "isnan")
    return isNaN(X[0]);
  bool HasPrefix = Name == "abs" || Name == "min" || Name == "max";
  return B.math((HasPrefix ? "f" : "") + Name.str(), X);
}

Value *NarrowModel::limit(StringRef Suffix, Value *V, const Floats &X) {
  if (Suffix == "_sat")
    return B.math("fmin", {B.math("fmax", {V, number(0)}), number(1)});
  if (Suffix == "_relu")
    return B.select(B.binary(Opcode::Le, V, number(0)), number(0), V);
  if (Suffix == "_nan")
    return B.select(B.binary(Opcode::Or, isNaN(X[0]), isNaN(X[1])),
                    B.add(X[0], X[1]), V);
  return V;
}

Modelled NarrowModel::compare(StringRef Name, bool IsTrueIfUnordered) {
  return give(each(2, [&](const Floats &X) {
    Value *Holds = B.binary(*opcodeOf(Name), X[0], X[1]);
    Value *IsUnordered = B.binary(Opcode::Or, isNaN(X[0]), isNaN(X[1]));
    return B.select(IsUnordered, P.M.boolean(IsTrueIfUnordered), Holds);
  }));
}

Modelled NarrowModel::move(StringRef Name) {
  Floats Numbers;
  for (unsigned I = 0; I < Call.Args.size(); ++I) {
    Floats Given = argument(I);
    if (Name.starts_with("__lowhigh"))
      Given = {Given[1], Given[0]};
    else if (Name.starts_with("__low") || Name.starts_with("__high"))
      Given = {Given[Name.starts_with("__high")]};
    Numbers.append(Given);
  }
  return give(Numbers);
}

// CUDA too promises no more than that each lane is atomic.
Modelled NarrowModel::atomicAdd() {
  Floats Terms = argument(1), Old;
  B.forEachScalar(
      P.Ty.memory(Call.argumentType(1)), Call.Args[0],
      [&](ir::Builder &At, const ir::Type *Part, ArrayRef<Value *> Element) {
        ir::Op *O =
            At.create(Opcode::Atomic,
                      {Element[0], At.convert(Terms[Old.size()], Part)}, Part);
        O->setKind(ir::AtomicKind::Add);
        O->Spelling = "clad::detail::atomic_add_narrow";
        Old.push_back(O->result());
      });
  return give(Old);
}

Modelled NarrowModel::function(StringRef Name) {
  static const llvm::Regex Arithmetic(
      "^(__)?h2?(add|sub|mul|div|fma|neg|abs|min|max|isnan|exp|exp2|exp10|log|"
      "log2|log10|sin|cos|tanh|sqrt|rsqrt|rcp|floor|ceil|trunc|rint)2?"
      "(_rn|_sat|_relu|_nan|_approx)?$");
  static const llvm::Regex Comparison("^__hb?(eq|ne|lt|le|gt|ge)(u)?2?$");
  static const llvm::Regex Move(
      "^(make_(half2|bfloat162)|__(lowhigh|lows?|highs?|halves|float[s2]?|"
      "double|half2?|bfloat162?|u?(short|int|ll))2(highlow|float2?|half2?|"
      "bfloat162?)(_rn)?)$");
  if (Name == "atomicAdd")
    return atomicAdd();
  if (Move.match(Name))
    return move(Name);
  if (StringRef Kind = Name; Kind.consume_back("_sync"))
    if (std::optional<ir::ShuffleKind> Way = shuffleKind(Kind.ltrim('_')))
      return give(Floats(llvm::map_range(argument(1), [&](Value *V) {
        return shuffle(B, *Way, Call.Args[0], V, Call.Args[2], Call.Args[3]);
      })));
  SmallVector<StringRef> Parts;
  if (Comparison.match(Name, &Parts))
    return compare(Parts[1], !Parts[2].empty());
  if (!Arithmetic.match(Name, &Parts))
    return std::nullopt;
  return give(each(Call.Args.size(), [&](const Floats &X) {
    return limit(Parts[3], compute(Parts[2], X), X);
  }));
}

Modelled modelNarrow(Program &P, Invocation &Call) {
  const FunctionDecl &F = Call.Callee;
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  bool IsNarrow =
      Method
          ? Call.Object && narrowLanes(Method->getFunctionObjectParameterType())
          : narrowLanes(F.getReturnType());
  bool IsUnderstood = true;
  for (const ParmVarDecl *Param : F.parameters()) {
    IsNarrow |= !Method && narrowLanes(Param->getType());
    IsUnderstood &= hasLanes(Param->getType()) || baseName(F) == "atomicAdd";
  }
  if (!IsNarrow || !IsUnderstood || !namespaceOf(F).empty())
    return std::nullopt;
  NarrowModel Model(P, Call);
  if (Method)
    return Model.method(*Method);
  return F.isOverloadedOperator() ? Model.overloaded(F.getOverloadedOperator())
                                  : Model.function(F.getName());
}

} // namespace clad::frontend
