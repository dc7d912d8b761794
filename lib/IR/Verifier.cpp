//===- Verifier.cpp - Checks the rules of the IR --------------------------===//

#include "IR/Verifier.h"

#include "IR/Syntax.h"
#include "IR/Text.h"
#include "IR/Tiles.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

namespace clad::ir {
namespace {

/// What is wrong with an operation, or nothing.
using Fault = std::string;

bool agree(const Value *A, const Value *B) {
  return A->isUndefined() || B->isUndefined() || A->Ty == B->Ty ||
         (A->Ty->isPointer() && B->Ty->isPointer());
}

Fault compare(llvm::ArrayRef<Value *> A, llvm::ArrayRef<Value *> B,
              const char *What) {
  if (A.size() != B.size())
    return Fault(What) + " differ in number";
  return llvm::equal(A, B, agree) ? "" : Fault(What) + " differ in type";
}

/// A class of types, as a letter of a signature.
struct TypeClass {
  char Letter;
  const char *Description;
  bool (*Test)(const Type &);
};

const TypeClass &typeClass(char Letter) {
  static const TypeClass Table[] = {
      {'b', "a bool", [](const Type &T) { return T.isBool(); }},
      {'i', "an integer", [](const Type &T) { return T.isInt(); }},
      {'r', "a real", [](const Type &T) { return T.isReal(); }},
      {'p', "a pointer", [](const Type &T) { return T.isPointer(); }},
      {'n', "a number", [](const Type &T) { return T.isInt() || T.isReal(); }},
      {'l', "an integer or a bool",
       [](const Type &T) { return T.isInt() || T.isBool(); }},
      {'s', "a scalar", [](const Type &T) { return T.isScalar(); }}};
  return *llvm::find_if(
      Table, [&](const TypeClass &C) { return C.Letter == (Letter | ' '); });
}

/// Matches \p O with a signature such as `Ii>I`: a letter of typeClass() for
/// each operand and, after the `>`, for each result. Capitals stand for one and
/// the same type, and a final `*` for any number of further scalars.
Fault match(Op &O, llvm::StringRef Signature) {
  const Value *Common = nullptr;
  auto MatchList = [&](llvm::ArrayRef<Value *> List, llvm::StringRef Letters,
                       const Fault &Noun) -> Fault {
    bool IsOpen = Letters.consume_back("*");
    if (IsOpen ? List.size() < Letters.size() : List.size() != Letters.size())
      return Fault("needs ") + (IsOpen ? "at least " : "") +
             std::to_string(Letters.size()) + " " + Noun +
             (Letters.size() == 1 ? "" : "s");
    for (auto [Number, V] : llvm::enumerate(List)) {
      char Letter = Number < Letters.size() ? Letters[Number] : 's';
      const TypeClass &Class = typeClass(Letter);
      if (V->isUndefined())
        continue;
      if (!Class.Test(*V->Ty))
        return Noun + " " + std::to_string(Number) + " must be " +
               Class.Description;
      if (Letter == Class.Letter)
        continue;
      if (Common && !agree(Common, V))
        return Noun + " " + std::to_string(Number) + " is '" + spell(V->Ty) +
               "' but must be '" + spell(Common->Ty) + "'";
      Common = V;
    }
    return "";
  };
  auto [Operands, Results] = Signature.split('>');
  Fault Found = MatchList(O.operands(), Operands, "operand");
  return Found.empty() ? MatchList(O.Results, Results, "result") : Found;
}

std::string mathSignature(llvm::StringRef Name) {
  if (Name == "min" || Name == "max")
    return "II>I";
  if (Name == "choose")
    return "bbRR>R";
  if (Name == "ldexp")
    return "Ri>R";
  if (Name == "jn" || Name == "yn")
    return "iR>R";
  return std::string(*mathArity(Name), 'R') + (Name == "sincos" ? ">RR" : ">R");
}

std::string signature(const Op &O) {
  switch (O.Code) {
  case Opcode::Add:
  case Opcode::Sub:
  case Opcode::Mul:
  case Opcode::Div:
    return "NN>N";
  case Opcode::Rem:
    return "II>I";
  case Opcode::And:
  case Opcode::Or:
  case Opcode::Xor:
    return "LL>L";
  case Opcode::Shl:
  case Opcode::Shr:
    return "Ii>I";
  case Opcode::Neg:
    return "N>N";
  case Opcode::Not:
    return "L>L";
  case Opcode::Eq:
  case Opcode::Ne:
  case Opcode::Lt:
  case Opcode::Le:
  case Opcode::Gt:
  case Opcode::Ge:
    return "SS>b";
  case Opcode::Select:
    return "bSS>S";
  case Opcode::Convert:
  case Opcode::Bitcast:
    return "s>s";
  case Opcode::Detach:
    return "S>S";
  case Opcode::Math:
    return mathSignature(O.Text);
  case Opcode::Gate:
    return "sN>N";
  case Opcode::Iterations:
    return "III>I";
  case Opcode::Geometry:
    return ">i";
  case Opcode::Index:
    return "pi>p";
  case Opcode::Field:
  case Opcode::Scratch:
    return "p>p";
  case Opcode::Distance:
    return "pp>i";
  case Opcode::Alloca:
    return ">p";
  case Opcode::Allocate:
    return "i*>p";
  case Opcode::Free:
    return "p*>";
  case Opcode::Load:
    return "p>s";
  case Opcode::Store:
    return "ps>";
  case Opcode::Atomic:
    return O.kind<AtomicKind>() == AtomicKind::Cas ? "pSS>S" : "pS>S";
  case Opcode::Barrier:
    if (O.kind<BarrierKind>() == BarrierKind::Plain)
      return ">";
    return O.kind<BarrierKind>() == BarrierKind::Count ? "b>i" : "b>b";
  case Opcode::GridBarrier:
    return ">";
  case Opcode::WarpBarrier:
    return O.numOperands() > 1 ? "ip>" : "i>";
  case Opcode::Shuffle:
    return "iSii>S";
  case Opcode::Tiles:
    return "R*>R*";
  case Opcode::Vote:
    if (O.kind<VoteKind>() <= VoteKind::Any)
      return "ib>b";
    return O.kind<VoteKind>() == VoteKind::Ballot ? "ib>i" : "is>i";
  case Opcode::If:
    return "b>*";
  case Opcode::For:
    return "III*>I*";
  case Opcode::While:
    return "b*>ib*";
  case Opcode::Yield:
  case Opcode::Push:
    return "*>";
  case Opcode::Call:
    return "*>*";
  case Opcode::External:
    return O.IsIndirect ? "p*>*" : "*>*";
  case Opcode::Launch:
    return "iiiiiiip*>i";
  case Opcode::Copy:
    return "pipiiii*>i";
  case Opcode::Fill:
    return "piiii*>i";
  case Opcode::Accumulate:
    return "pn>";
  case Opcode::Exchange:
    return "pS>S";
  case Opcode::Pop:
    return ">*";
  }
  llvm_unreachable("the switch covers all opcodes");
}

/// The attributes that the signature and the later checks rely on.
Fault checkAttributes(Op &O) {
  auto Kind = static_cast<uint64_t>(O.Imm);
  llvm::ArrayRef<llvm::StringRef> Kinds = syntax::kindNames(O.Code);
  if (!Kinds.empty() && (Kind >= Kinds.size() || Kinds[Kind].empty()))
    return "has no such kind";
  if (O.is(Opcode::Math) && !mathArity(O.Text))
    return "is not in MathFunctions.def";
  if ((O.is(Opcode::Call) || O.is(Opcode::Launch)) && !O.Callee)
    return "has no callee";
  if (!O.Ty && llvm::is_contained({Opcode::Index, Opcode::Field, Opcode::Alloca,
                                   Opcode::Allocate, Opcode::Copy},
                                  O.Code))
    return "has no type";
  if (O.is(Opcode::Field) && Kind >= O.Ty->Fields.size())
    return "has no such field";
  unsigned Regions = O.is(Opcode::If) ? 2 : O.isLoop();
  if (O.Regions.size() != Regions)
    return "needs " + std::to_string(Regions) + " regions";
  for (Block *B : O.Regions)
    if (B->Parent != &O || B->Ops.empty() || !B->yield()->is(Opcode::Yield))
      return "has a region that is not its own or does not end in a yield";
  return "";
}

Fault checkLoop(Op &O) {
  bool IsFor = O.is(Opcode::For);
  Block *Body = O.Regions[0];
  auto Finals = llvm::ArrayRef(O.Results).drop_front();
  Values Arguments(IsFor ? 2 : 1, O.result(0));
  llvm::append_range(Arguments, Finals);
  if (!IsFor && O.result(0)->Ty != O.module().intTy(64))
    return "must count its iterations in a signed 64-bit integer";
  for (const Fault &Found :
       {compare(llvm::ArrayRef<Value *>(O.operands()).drop_front(IsFor ? 3 : 0),
                Finals, "initial values and results"),
        compare(Body->Args, Arguments, "arguments and results"),
        compare(Body->yield()->operands(), Finals, "yield and results")})
    if (!Found.empty())
      return Found;
  return "";
}

/// What a signature cannot say.
Fault checkRelations(Op &O) {
  switch (O.Code) {
  case Opcode::Bitcast:
    return O.operand(0)->isUndefined() ||
                   O.operand(0)->Ty->Size == O.result()->Ty->Size
               ? ""
               : "changes the size";
  case Opcode::Tiles:
    return hasTileShapes(O) ? "" : "does not have the shapes of its data";
  case Opcode::If:
    for (Block *B : O.Regions) {
      if (!B->Args.empty())
        return "has a region with arguments";
      Fault Found =
          compare(B->yield()->operands(), O.Results, "yield and results");
      if (!Found.empty())
        return Found;
    }
    return "";
  case Opcode::For:
  case Opcode::While:
    return checkLoop(O);
  case Opcode::Call: {
    Block *Body = O.Callee->Body;
    Fault Found = compare(O.operands(), Body->Args, "operands and parameters");
    return Found.empty() ? compare(O.Results, Body->yield()->operands(),
                                   "results and the callee's yield")
                         : Found;
  }
  case Opcode::Launch:
  case Opcode::Copy:
  case Opcode::Fill:
  case Opcode::External:
    if (O.Effects.size() != O.numOperands())
      return "needs an effect for each operand";
    if (O.isUnknown() && O.Reason.empty())
      return "is not inert, and needs a reason";
    return O.IsIndirect || O.Role != Role::None || O.Results.size() <= 1
               ? ""
               : "has several results";
  default:
    return "";
  }
}

class Verifier {
public:
  Verifier(Function &F, llvm::SetVector<Function *> &Callees)
      : F(F), Callees(Callees) {}

  llvm::Error run() {
    if (F.Params.size() != F.Body->Args.size())
      return error("parameters and arguments differ in number");
    if (F.IsKernel && F.Body->yield()->numOperands())
      return error("a kernel yields nothing", F.Body->yield());
    return checkBlock(*F.Body);
  }

private:
  llvm::Error error(const Fault &Problem, Op *O = nullptr) {
    std::string Message;
    llvm::raw_string_ostream OS(Message);
    OS << "invalid IR in '" << F.Name << "': " << Problem;
    if (O)
      print(*O, F, OS << ": ");
    return llvm::createStringError(Message);
  }

  Fault checkOp(Op &O, Block &B) {
    if (O.Parent != &B)
      return "is not where its parent says";
    if (O.is(Opcode::Yield) != (&O == B.yield()))
      return "a yield must end its block, and nothing else may";
    for (unsigned I = 0; I < O.numOperands(); ++I)
      if (O.operand(I)->Kind <= Value::Argument &&
          !Visible.contains(O.operand(I)))
        return "operand " + std::to_string(I) + " is not visible";
    if (llvm::any_of(O.Results, [&](Value *V) { return V->Def != &O; }))
      return "has a result that is not its own";
    Fault Found = checkAttributes(O);
    if (Found.empty())
      Found = match(O, signature(O));
    return Found.empty() ? checkRelations(O) : Found;
  }

  llvm::Error checkBlock(Block &B) {
    for (Value *Arg : B.Args)
      if (Arg->Owner != &B || !Arg->Ty->isScalar())
        return error("each argument must be a scalar of its block", B.Parent);
    Visible.insert_range(B.Args);
    for (Op &O : B.Ops) {
      if (Fault Found = checkOp(O, B); !Found.empty())
        return error(Found, &O);
      if (O.is(Opcode::Call))
        Callees.insert(O.Callee);
      for (Block *Region : O.Regions)
        if (llvm::Error E = checkBlock(*Region))
          return E;
      Visible.insert_range(O.Results);
    }
    for (Value *Arg : B.Args)
      Visible.erase(Arg);
    for (Op &O : B.Ops)
      for (Value *V : O.Results)
        Visible.erase(V);
    return llvm::Error::success();
  }

  Function &F;
  llvm::SetVector<Function *> &Callees;
  llvm::DenseSet<Value *> Visible;
};

} // namespace

llvm::Error verify(Function &F) {
  // Function::reachable() would follow calls that are not checked yet.
  llvm::SetVector<Function *> Work;
  Work.insert(&F);
  for (unsigned I = 0; I < Work.size(); ++I)
    if (llvm::Error E = Verifier(*Work[I], Work).run())
      return E;
  return llvm::Error::success();
}

} // namespace clad::ir
