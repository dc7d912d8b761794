//===- Printer.cpp - Writes the IR as text --------------------------------===//

#include "IR/Syntax.h"
#include "IR/Text.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <array>
#include <charconv>
#include <cmath>

namespace clad::ir {
namespace {

std::string identifier(llvm::StringRef Name) {
  std::string Text;
  if (!Name.empty() && llvm::isDigit(Name[0]))
    Text = "_";
  for (char C : Name)
    Text += llvm::isAlnum(C) ? C : '_';
  return Text;
}

std::string quoted(llvm::StringRef Text) {
  std::string Result;
  llvm::raw_string_ostream OS(Result);
  llvm::printEscapedString(Text, OS);
  return '"' + Result + '"';
}

/// The shortest digits that read back as \p Number.
template <class T> std::string digits(T Number) {
  std::array<char, 64> Buffer{};
  std::string Text(
      Buffer.data(),
      std::to_chars(Buffer.data(), Buffer.data() + Buffer.size(), Number).ptr);
  return Text.find_first_of(".en") == std::string::npos ? Text + ".0" : Text;
}

/// Gives `x`, `x.1`, `x.2` to things called x, and numbers to the nameless.
class NameTable {
public:
  std::string get(const void *Thing, llvm::StringRef Wish) {
    std::string &Name = Given[Thing];
    if (Name.empty()) {
      Name = identifier(Wish);
      unsigned Number = Uses[Name]++;
      if (Name.empty())
        Name = std::to_string(Number);
      else if (Number)
        Name += "." + std::to_string(Number);
    }
    return Name;
  }

private:
  llvm::DenseMap<const void *, std::string> Given;
  llvm::StringMap<unsigned> Uses;
};

class Printer {
public:
  explicit Printer(Function &Root) : M(Root.module()) {
    Functions.insert(&Root);
  }

  void printProgram(llvm::raw_ostream &Out);
  void printFunction(Function &F);
  /// The line of \p O, up to its first region.
  std::string heading(Op &O);

private:
  std::string typeText(const Type *Ty);
  std::string constantText(Value *V);
  std::string functionName(Function *F);
  std::string use(Value *V);
  std::string definition(Value *V, const Type *Implied);
  std::string suffix(Op &O);
  std::string attributes(Op &O);
  std::string globalText(Global &Var);
  void declare(const Type *Ty, bool ByValue, llvm::raw_ostream &Out);
  void printBlock(Block &B, unsigned Indent);

  Module &M;
  /// Functions come first, since only they tell what must be declared.
  std::string Code;
  llvm::raw_string_ostream OS{Code};
  llvm::SetVector<Function *> Functions;
  llvm::SetVector<Global *> Globals;
  llvm::SetVector<const Type *> NamedTypes;
  llvm::DenseSet<const Type *> Declared;
  NameTable FunctionNames, GlobalNames, TypeNames, ValueNames;
};

bool isAlias(const Type *Ty) { return Ty->Canonical != Ty; }

std::string Printer::typeText(const Type *Ty) {
  if (!Ty)
    return "<none>";
  if (isAlias(Ty) || Ty->isRecord()) {
    NamedTypes.insert(Ty);
    std::string Wish = identifier(llvm::StringRef(Ty->Spelling).ltrim(':'));
    if (Wish.empty() || Wish == "const" || syntax::builtinType(Wish, M))
      Wish += "_t";
    return TypeNames.get(Ty, Wish);
  }
  if (Ty->isPointer())
    return (Ty->IsElementConst ? "*const " : "*") + typeText(Ty->Element);
  if (Ty->isArray())
    return "[" + std::to_string(Ty->Count) + "]" + typeText(Ty->Element);
  if (Ty->isVoid() || Ty->isBool())
    return Ty->Spelling;
  if (Ty->IsBfloat)
    return "bf16";
  return (Ty->isReal()   ? "f"
          : Ty->IsSigned ? "i"
                         : "u") +
         std::to_string(Ty->bits());
}

std::string Printer::constantText(Value *V) {
  const Type *Ty = V->Ty;
  if (Ty->isBool())
    return V->Int ? "true" : "false";
  std::string Text, TypeName = typeText(Ty);
  if (Ty->isPointer() && V->Int == 0)
    Text = "null";
  else if (!Ty->isReal())
    Text = Ty->IsSigned ? std::to_string(V->Int)
                        : std::to_string(static_cast<uint64_t>(V->Int));
  else if (!std::isfinite(V->Real))
    return digits(V->Real) + ":" + TypeName;
  else if (Ty->Size == 4)
    Text = digits(static_cast<float>(V->Real));
  else
    Text =
        Ty->Size == 8 ? digits(static_cast<double>(V->Real)) : digits(V->Real);
  if (TypeName == "i32" || TypeName == "f64")
    return Text;
  for (auto [Suffix, Name] : syntax::literalSuffixes())
    if (Name == TypeName)
      return Text + Suffix.str();
  return Text + ":" + TypeName;
}

std::string Printer::functionName(Function *F) {
  if (!F)
    return "<none>";
  Functions.insert(F);
  return "@" + FunctionNames.get(F, F->Name);
}

std::string Printer::use(Value *V) {
  if (V->isConstant())
    return constantText(V);
  if (V->isUndefined())
    return "undef:" + typeText(V->Ty);
  if (V->Var) {
    Globals.insert(V->Var);
    return "@" + GlobalNames.get(V->Var, V->Var->Name);
  }
  return "%" + ValueNames.get(V, V->Name) + (V->block() ? "" : "<erased>");
}

std::string Printer::definition(Value *V, const Type *Implied) {
  std::string Name = use(V);
  return V->Ty == Implied ? Name : Name + ": " + typeText(V->Ty);
}

std::string Printer::suffix(Op &O) {
  if (O.is(Opcode::Math))
    return "." + O.Text;
  if (syntax::defaultKind(O.Code) == O.Imm)
    return "";
  auto Number = static_cast<uint64_t>(O.Imm);
  llvm::ArrayRef<llvm::StringRef> Kinds = syntax::kindNames(O.Code);
  if (Number < Kinds.size() && !Kinds[Number].empty())
    return "." + Kinds[Number].str();
  if (O.is(Opcode::Field) && O.Ty && Number < O.Ty->Fields.size()) {
    const std::string &Name = O.Ty->Fields[Number].Name;
    if (!Name.empty() && identifier(Name) == Name)
      return "." + Name;
  }
  return "." + std::to_string(Number);
}

std::string Printer::attributes(Op &O) {
  std::string Text;
  if (O.Ty != syntax::impliedSubject(O))
    Text += " of " + typeText(O.Ty);
  if (O.Unroll)
    Text += " unroll " + std::to_string(O.Unroll);
  for (auto [Name, Flag] : syntax::flags())
    if (O.*Flag)
      Text += " " + Name.str();
  for (auto [Name, Member] : syntax::strings())
    if (!(O.*Member).empty() && !(O.is(Opcode::Math) && Member == &Op::Text))
      Text += " " + Name.str() + " " + quoted(O.*Member);
  if (O.Role != Role::None)
    Text += " role " + syntax::roleNames()[static_cast<unsigned>(O.Role)].str();
  auto AddList = [&](const char *Name, const auto &Items, auto Spell) {
    if (!Items.empty())
      Text +=
          Name + ("(" + llvm::join(llvm::map_range(Items, Spell), ", ")) + ")";
  };
  AddList(" effects", O.Effects, [](Effect E) {
    return syntax::effectNames()[static_cast<unsigned>(E)];
  });
  AddList(" data", O.Data, [](int64_t N) { return std::to_string(N); });
  return Text;
}

std::string Printer::heading(Op &O) {
  std::string Text;
  for (auto [Number, V] : llvm::enumerate(O.Results)) {
    Text += definition(V, syntax::impliedResult(O, Number));
    Text += Number + 1 == O.Results.size() ? " = " : ", ";
  }
  Text += mnemonic(O.Code).str() + suffix(O);
  if (O.is(Opcode::Call) || O.is(Opcode::Launch))
    Text += " " + functionName(O.Callee);
  for (unsigned I = 0; I < O.numOperands(); ++I)
    Text += (I ? ", " : " ") + use(O.operand(I));
  return Text + attributes(O);
}

void Printer::printBlock(Block &B, unsigned Indent) {
  OS << " {\n";
  for (Op &O : B.Ops) {
    if (O.is(Opcode::Yield) && &O == B.yield() && !O.numOperands())
      continue;
    OS.indent(Indent + 2) << heading(O);
    for (auto [Number, Region] : llvm::enumerate(O.Regions)) {
      if (Number && Region->empty() && !Region->yield()->numOperands())
        continue;
      OS << (Number ? " else" : "");
      for (auto [I, Arg] : llvm::enumerate(Region->Args))
        OS << (I ? ", " : " (")
           << definition(Arg, syntax::impliedArgument(O, I));
      OS << (Region->Args.empty() ? "" : ")");
      printBlock(*Region, Indent + 2);
    }
    OS << '\n';
  }
  OS.indent(Indent) << '}';
}

void Printer::printFunction(Function &F) {
  ValueNames = {};
  OS << (Code.empty() ? "" : "\n") << (F.IsKernel ? "kernel " : "func ")
     << functionName(&F) << '(';
  for (auto [Number, Arg] : llvm::enumerate(F.Body->Args)) {
    Parameter Info = Number < F.Params.size() ? F.Params[Number] : Parameter();
    OS << (Number ? ", " : "") << definition(Arg, nullptr)
       << (Info.IsByValue ? " byvalue" : "")
       << (Info.IsRestrict ? " restrict" : "")
       << (Info.IsAdjoint ? " adjoint" : "");
  }
  OS << ')' << (F.HasDistinctArguments ? " distinct" : "");
  if (F.MaxThreads)
    OS << " threads " << F.MaxThreads;
  printBlock(*F.Body, 0);
  OS << '\n';
}

std::string Printer::globalText(Global &Var) {
  std::string Text =
      "global @" + GlobalNames.get(&Var, Var.Name) + ": " + typeText(Var.Ty);
  if (Var.Where != Space::Global)
    Text += " in " + syntax::spaceNames()[static_cast<int>(Var.Where)].str();
  if (Var.IsConst)
    Text += " const";
  if (Var.IsDynamic)
    Text += " dynamic";
  if (Var.IsAdjoint)
    Text += " adjoint";
  if (Var.Align)
    Text += " align " + std::to_string(Var.Align);
  if (!Var.Spelling.empty())
    Text += " spelling " + quoted(Var.Spelling);
  if (Var.Body)
    Text += " body " + functionName(Var.Body);
  return Text + "\n";
}

/// A type is declared before its uses, except a record behind a pointer.
void Printer::declare(const Type *Ty, bool ByValue, llvm::raw_ostream &Out) {
  if (!isAlias(Ty) && !Ty->isRecord()) {
    if (Ty->Element)
      declare(Ty->Element, ByValue && Ty->isArray(), Out);
    return;
  }
  if ((!isAlias(Ty) && !ByValue) || !Declared.insert(Ty).second)
    return;
  std::string Head = typeText(Ty) + " " + quoted(Ty->Spelling);
  if (isAlias(Ty)) {
    declare(Ty->Canonical, true, Out);
    Out << "alias " << Head << " = " << typeText(Ty->Canonical) << '\n';
    return;
  }
  for (const Field &F : Ty->Fields)
    declare(F.Ty, true, Out);
  Out << "record " << Head << " size " << Ty->Size << " align " << Ty->Align
      << (Ty->IsUnion ? " union" : "") << (Ty->IsTrivial ? "" : " nontrivial")
      << " {";
  llvm::ListSeparator Comma(",");
  for (const Field &F : Ty->Fields)
    Out << Comma << ' ' << (F.IsConst ? "const " : "")
        << (F.Name.empty() ? "" : identifier(F.Name) + ": ") << typeText(F.Ty)
        << " at " << F.Offset;
  Out << " }\n";
}

void Printer::printProgram(llvm::raw_ostream &Out) {
  // Each list grows while the others are printed.
  std::string GlobalLines;
  unsigned NextGlobal = 0;
  for (unsigned I = 0; I < Functions.size(); ++I) {
    printFunction(*Functions[I]);
    while (NextGlobal < Globals.size())
      GlobalLines += globalText(*Globals[NextGlobal++]);
  }
  for (unsigned I = 0; I < NamedTypes.size(); ++I)
    declare(NamedTypes[I], true, Out);
  Out << GlobalLines << (NamedTypes.empty() && Globals.empty() ? "" : "\n")
      << Code;
}

} // namespace

void print(Function &F, llvm::raw_ostream &OS) { Printer(F).printProgram(OS); }

void print(Op &O, Function &F, llvm::raw_ostream &OS) {
  Printer P(F);
  P.printFunction(F);
  OS << P.heading(O);
}

} // namespace clad::ir
