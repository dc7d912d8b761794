//===- VectorModels.cpp - SSE, AVX and the packets of Eigen ---------------===//

#include "Frontend/Models/Library.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {

ir::Values loadLanes(Program &P, ir::Builder &B, Value *From, QualType Ty) {
  const auto *Vector = Ty->castAs<VectorType>();
  const ir::Type *Record = P.Ty.memory(Ty);
  ir::Values Lanes;
  if (isScalar(Vector->getElementType()) &&
      !Vector->getElementType()->isBooleanType())
    for (unsigned I = 0; I < Vector->getNumElements(); ++I)
      Lanes.push_back(
          B.load(B.field(From, Record, I), Record->Fields[I].Ty->Canonical));
  return Lanes;
}

void storeLanes(Program &P, ir::Builder &B, Value *To, QualType Ty,
                ArrayRef<Value *> Lanes) {
  for (auto [I, V] : llvm::enumerate(Lanes))
    B.store(B.field(To, P.Ty.memory(Ty), I), V);
}

namespace {

/// Each method gives one lane of the result, or null if it does not know the
/// function.
class VectorCall {
public:
  VectorCall(Program &P, Invocation &Call) : M(P.M), B(Call.B) {
    for (auto [I, Argument] : llvm::enumerate(Call.Args)) {
      QualType Ty = Call.argumentType(I).getNonReferenceType();
      if (Ty->isVectorType())
        In.push_back(loadLanes(P, B, Argument, Ty));
      else if (Argument->isConstant())
        Control = Argument->Int;
      else
        IsKnown = false;
    }
    IsKnown &= !In.empty() &&
               llvm::none_of(In, [](auto &Lanes) { return Lanes.empty(); });
  }

  Value *function(StringRef Name, unsigned I) {
    ir::Values Operands;
    for (const ir::Values &Lanes : In)
      Operands.push_back(Lanes[I]);
    StringRef Row = llvm::StringSwitch<StringRef>(Name)
                        .Case("abs", "fabs")
                        .Cases({"max", "maxnum"}, "fmax")
                        .Cases({"min", "minnum"}, "fmin")
                        .Default(Name);
    return Operands[0]->Ty->isReal() && ir::mathArity(Row) == Operands.size()
               ? B.math(Row, Operands)
               : nullptr;
  }

  /// \p Name has no suffix for its type.
  Value *builtin(StringRef Name, unsigned I) {
    if (Value *Moved = permutation(Name, I))
      return Moved;
    Value *X = In[0][I], *Y = In.back()[I];
    if (Name == "max" || Name == "min")
      return B.select(B.binary(Name == "max" ? Opcode::Gt : Opcode::Lt, X, Y),
                      X, Y);
    if (Name == "addsub")
      return B.binary(I % 2 ? Opcode::Add : Opcode::Sub, X, Y);
    if (Name == "hadd") {
      unsigned Group = perGroup(), First = I / Group * Group + 2 * I % Group;
      const ir::Values &Source = In[2 * (I % Group) / Group];
      return B.add(Source[First], Source[First + 1]);
    }
    const ir::Type *Word = M.intTy(X->Ty->bits());
    if (Name == "blendv")
      return B.select(
          B.binary(Opcode::Lt, B.bitcast(Y, Word), M.constant(Word, 0)),
          In[1][I], X);
    if (!Name.consume_front("cmp"))
      return Name == "sqrt" || Name == "rsqrt" || Name == "rcp"
                 ? function(Name, I)
                 : nullptr;
    Value *Holds = comparison(Name, X, Y);
    return Holds ? B.bitcast(B.select(Holds, M.constant(Word, -1),
                                      M.constant(Word, 0)),
                             X->Ty)
                 : nullptr;
  }

  llvm::SmallVector<ir::Values, 3> In;
  int64_t Control = 0;
  bool IsKnown = true;

private:
  /// The lanes in 128 bits.
  unsigned perGroup() const { return 16 / In[0][0]->Ty->Size; }

  Value *permutation(StringRef Name, unsigned I) const {
    unsigned Group = perGroup(), Half = I / Group;
    unsigned Picked = Half * Group + (Group == 2 ? Control >> I & 1
                                                 : Control >> 2 * (I % 4) & 3);
    if (Name == "shuf")
      return In[2 * (I % Group) / Group][Picked];
    if (Name == "vpermil" || Name == "pshufd")
      return In[0][Picked];
    if (Name == "blend")
      return In[Control >> I & 1][I];
    if (Name == "vextractf128_")
      return In[0][(Control & 1) * Group + I];
    if (Name == "vinsertf128_")
      return Half == (Control & 1) ? In[1][I % Group] : In[0][I];
    if (Name != "vperm2f128_")
      return nullptr;
    int64_t Source = Control >> 4 * Half;
    return Source & 8 ? B.constantLike(In[0][0], 0)
                      : In[Source >> 1 & 1][(Source & 1) * Group + I % Group];
  }

  Value *comparison(StringRef Name, Value *X, Value *Y) {
    static constexpr llvm::StringLiteral Predicates[] = {
        "eq", "lt",  "le",  "unord", "neq", "nlt", "nle", "ord",
        "",   "nge", "ngt", "",      "",    "ge",  "gt",  ""};
    if (Name.empty())
      Name = Predicates[Control % std::size(Predicates)];
    bool IsNegated = Name.consume_front("n") || Name.consume_front("un");
    auto Code = llvm::StringSwitch<std::optional<Opcode>>(Name)
                    .Case("eq", Opcode::Eq)
                    .Case("lt", Opcode::Lt)
                    .Case("le", Opcode::Le)
                    .Case("gt", Opcode::Gt)
                    .Case("ge", Opcode::Ge)
                    .Default(std::nullopt);
    if (!Code && Name != "ord")
      return nullptr;
    Value *Holds =
        Code ? B.binary(*Code, X, Y)
             : B.both(B.binary(Opcode::Eq, X, X), B.binary(Opcode::Eq, Y, Y));
    return IsNegated ? B.invert(Holds) : Holds;
  }

  ir::Module &M;
  ir::Builder &B;
};

} // namespace

// Eigen's own exponentials build their results from bits, and its extremes are
// in assembly.
Modelled modelVectors(Program &P, Invocation &Call) {
  static const llvm::Regex Packet(
      "^p(exp|expm1|log|log2|log1p|sin|cos|tanh|erf|sqrt|rsqrt|pow|floor|ceil|"
      "round|rint|abs|min|max)$"),
      Builtin("^ia32_(([a-z0-9_]+)([ps])[sd]|pshufd)(256)?$");
  StringRef Name = baseName(Call.Callee);
  QualType Ty = Call.resultType();
  if (Name == "_mm_prefetch")
    return nullptr;
  if (Name == "elementwise_sqrt" && Ty->isRealFloatingType())
    return Call.B.math("sqrt", Call.Args);
  bool Extracts = Name.starts_with("ia32_vec_ext_");
  if (!Ty->isVectorType() && !Extracts)
    return std::nullopt;
  if (Name.starts_with("ia32_undef")) {
    Call.B.zero(Call.Result, P.Ty.memory(Ty));
    return nullptr;
  }
  SmallVector<StringRef> Parts;
  bool IsFunction = Name.consume_front("elementwise_") ||
                    (namespaceOf(Call.Callee) == "Eigen::internal" &&
                     Packet.match(Name) && Name.consume_front("p"));
  if (!IsFunction && !Extracts && !Builtin.match(Name, &Parts))
    return std::nullopt;
  VectorCall Lanes(P, Call);
  if (!Lanes.IsKnown)
    return std::nullopt;
  if (Extracts)
    return Call.B.convert(Lanes.In[0][Lanes.Control], P.Ty.value(Ty));
  ir::Values Result;
  for (unsigned I = 0; I < Ty->castAs<VectorType>()->getNumElements(); ++I) {
    if (IsFunction)
      Result.push_back(Lanes.function(Name, I));
    else if (I < Lanes.In[0].size())
      Result.push_back(
          I && Parts[3] == "s"
              ? Lanes.In[0][I]
              : Lanes.builtin(Parts[2].empty() ? Parts[1] : Parts[2], I));
    if (Result.size() == I || !Result.back())
      return std::nullopt;
  }
  storeLanes(P, Call.B, Call.Result, Ty, Result);
  return nullptr;
}

} // namespace clad::frontend
