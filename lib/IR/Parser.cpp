//===- Parser.cpp - Reads the IR from text --------------------------------===//
//
// The first error is kept and moves the parser to the end of the input. From
// there every rule returns at once with a harmless value, so no caller has to
// check for failure.
//
//===----------------------------------------------------------------------===//

#include "IR/Lexer.h"
#include "IR/Syntax.h"
#include "IR/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cstdlib>

namespace clad::ir {
namespace {

/// Bounds the recursion, here and in whatever walks the result.
constexpr unsigned MaxDepth = 500;

/// `%x.2` is one of several values called x, and `%2` has no name.
llvm::StringRef userName(const Token &Name) {
  llvm::StringRef Text = Name.Text.drop_front().split('.').first;
  return llvm::all_of(Text, llvm::isDigit) ? "" : Text;
}

std::optional<Opcode> findOpcode(llvm::StringRef Name) {
  static const llvm::StringMap<Opcode> Table = {
#define CLAD_OP(Code, Mnemonic, Pure, Class) {Mnemonic, Opcode::Code},
#include "IR/Ops.def"
  };
  auto It = Table.find(Name);
  if (It == Table.end())
    return std::nullopt;
  return It->second;
}

class Parser {
public:
  Parser(llvm::StringRef Source, Module &M)
      : Source(Source), Tokens(tokenize(Source)), M(M) {}

  llvm::Expected<Function *> run();

private:
  /// A result or an argument, whose type is null if the text leaves it out.
  struct Definition {
    Token Name;
    const Type *Ty;
  };

  const Token &peek(unsigned Ahead = 0) const {
    return Tokens[std::min(Next + Ahead, Tokens.size() - 1)];
  }
  bool atEnd() const { return peek().Kind == Token::End; }
  bool accept(llvm::StringRef Text);
  void expect(llvm::StringRef Text);
  Token take(Token::KindType Kind, llvm::StringRef What);
  void skipBlankLines();
  void endLine();
  void fail(const Token &At, const llvm::Twine &Problem);
  template <class T>
  T find(const llvm::StringMap<T> &Table, const Token &Name, T Otherwise);
  template <class T> void add(llvm::StringMap<T> &Table, const Token &Name, T);

  template <class T> T parseInteger();
  std::string parseString();
  const Type *parseType(bool ByValue = true);
  Value *parseConstant();
  Value *parseOperand();
  Definition parseDefinition();
  const Type *typeOf(const Definition &D, const Type *Implied);
  template <class Enum>
  Enum parseName(llvm::ArrayRef<llvm::StringRef> Names, const char *What);
  bool parseAttribute(Op &O);
  void applySuffix(Op &O, const Token &Name);
  void parseRegion(Op &O);
  void parseOp(Block &B);
  void parseBlock(Block &B);

  void declareAhead();
  void parseRecord();
  void parseAlias();
  void parseGlobal();
  void parseFunction(bool IsKernel);

  llvm::StringRef Source;
  std::vector<Token> Tokens;
  size_t Next = 0;
  unsigned Depth = 0;
  std::string Error;
  Module &M;
  Function *First = nullptr;
  llvm::StringMap<Function *> Functions;
  llvm::StringMap<Value *> Globals, Locals;
  llvm::StringMap<const Type *> Types;
  /// Records whose fields are still to come.
  llvm::DenseMap<const Type *, Type *> Incomplete;
};

void Parser::fail(const Token &At, const llvm::Twine &Problem) {
  Next = Tokens.size();
  if (!Error.empty())
    return;
  llvm::StringRef Before = Source.take_front(At.Text.data() - Source.data());
  size_t LineStart = Before.rfind('\n') + 1;
  Error = (llvm::Twine(Before.count('\n') + 1) + ":" +
           llvm::Twine(Before.size() - LineStart + 1) + ": " + Problem)
              .str();
}

bool Parser::accept(llvm::StringRef Text) {
  if (peek().Text != Text)
    return false;
  ++Next;
  return true;
}

void Parser::expect(llvm::StringRef Text) {
  if (!accept(Text))
    fail(peek(), "expected '" + Text + "'");
}

Token Parser::take(Token::KindType Kind, llvm::StringRef What) {
  if (peek().Kind == Kind)
    return Tokens[Next++];
  fail(peek(), "expected " + What);
  return {Kind, "??"};
}

void Parser::skipBlankLines() {
  while (accept("\n"))
    ;
}

void Parser::endLine() {
  if (!atEnd() && peek().Text != "\n" && peek().Text != "}")
    fail(peek(), "unexpected '" + peek().Text + "'");
  skipBlankLines();
}

template <class T>
T Parser::find(const llvm::StringMap<T> &Table, const Token &Name,
               T Otherwise) {
  if (T Found = Table.lookup(Name.Text))
    return Found;
  fail(Name, "'" + Name.Text + "' is not defined");
  return Otherwise;
}

template <class T>
void Parser::add(llvm::StringMap<T> &Table, const Token &Name, T Thing) {
  if (!Table.try_emplace(Name.Text, Thing).second)
    fail(Name, "'" + Name.Text + "' is already defined");
}

template <class T> T Parser::parseInteger() {
  Token Digits = take(Token::Number, "an integer");
  T Number = 0;
  if (Digits.Text.getAsInteger(10, Number))
    fail(Digits, "expected an integer in range");
  return Number;
}

std::string Parser::parseString() {
  Token Quoted = take(Token::String, "a string");
  std::string Result;
  for (auto Text = Quoted.Text.drop_front().drop_back(); !Text.empty();) {
    uint8_t Byte = Text[0];
    size_t Length = 1;
    if (Text.starts_with("\\\\"))
      Length = 2;
    else if (Byte == '\\' && Text.size() > 2 &&
             llvm::tryGetHexFromNibbles(Text[1], Text[2], Byte))
      Length = 3;
    else if (Byte == '\\')
      fail(Quoted, "a backslash needs another, or two hexadecimal digits");
    Result += static_cast<char>(Byte);
    Text = Text.drop_front(Length);
  }
  return Result;
}

const Type *Parser::parseType(bool ByValue) {
  llvm::SaveAndRestore Nested(Depth, Depth + 1);
  if (Depth > MaxDepth)
    fail(peek(), "nested too deeply");
  if (accept("*")) {
    bool IsConst = accept("const");
    return M.pointerTo(parseType(false), IsConst);
  }
  if (accept("[")) {
    auto Count = parseInteger<uint64_t>();
    expect("]");
    return M.arrayOf(parseType(ByValue), Count);
  }
  Token Name = take(Token::Word, "a type");
  if (const Type *Ty = syntax::builtinType(Name.Text, M))
    return Ty;
  const Type *Ty = find(Types, Name, M.voidTy());
  if (!ByValue || !Incomplete.contains(Ty))
    return Ty;
  fail(Name, "'" + Name.Text + "' is incomplete here");
  return M.voidTy();
}

Value *Parser::parseConstant() {
  Token Literal = Tokens[Next++];
  llvm::StringRef Text = Literal.Text;
  if (Text == "true" || Text == "false")
    return M.boolean(Text == "true");
  const Type *Ty = nullptr;
  if (accept(":"))
    Ty = parseType();
  else if (!llvm::isDigit(Text.ltrim('-')[0]))
    expect(":");
  for (auto [Suffix, Name] : syntax::literalSuffixes())
    if (!Ty && Text.consume_back(Suffix))
      Ty = syntax::builtinType(Name, M);
  if (!Ty)
    Ty = Text.contains('.') || Text.contains('e') ? M.realTy() : M.intTy();

  if (Text == "undef")
    return M.undefined(Ty);
  if (Ty->isReal()) {
    std::string Digits = Text.str();
    char *End = nullptr;
    // Rounding twice could miss the number that was printed.
    long double Number = Ty->Size == 4   ? std::strtof(Digits.c_str(), &End)
                         : Ty->Size == 8 ? std::strtod(Digits.c_str(), &End)
                                         : std::strtold(Digits.c_str(), &End);
    if (!*End)
      return M.realConstant(Ty, Number);
  } else if (Ty->isScalar()) {
    int64_t Signed = 0;
    uint64_t Unsigned = 0;
    bool IsNumber = Ty->IsSigned ? !Text.getAsInteger(0, Signed)
                                 : !Text.getAsInteger(0, Unsigned);
    int64_t Number = Ty->IsSigned ? Signed : static_cast<int64_t>(Unsigned);
    Value *V = M.constant(Ty, Number);
    if (IsNumber ? V->Int == Number : Text == "null" && Ty->isPointer())
      return V;
  }
  fail(Literal, "'" + Text + "' is not a value of type '" + spell(Ty) + "'");
  return M.boolean(false);
}

/// Null if no operand starts here.
Value *Parser::parseOperand() {
  const Token &T = peek();
  if (T.Kind == Token::Local || T.Kind == Token::Symbol) {
    ++Next;
    return find(T.Kind == Token::Local ? Locals : Globals, T, M.boolean(false));
  }
  if (T.Kind == Token::Number ||
      llvm::is_contained({"true", "false", "null", "undef", "inf", "nan"},
                         T.Text))
    return parseConstant();
  return nullptr;
}

Parser::Definition Parser::parseDefinition() {
  Token Name = take(Token::Local, "a value's name");
  return {Name, accept(":") ? parseType() : nullptr};
}

const Type *Parser::typeOf(const Definition &D, const Type *Implied) {
  if (D.Ty || Implied)
    return D.Ty ? D.Ty : Implied;
  fail(D.Name, "'" + D.Name.Text + "' needs a type");
  return M.intTy();
}

template <class Enum>
Enum Parser::parseName(llvm::ArrayRef<llvm::StringRef> Names,
                       const char *What) {
  Token Name = take(Token::Word, What);
  const auto *Found = llvm::find(Names, Name.Text);
  if (Found != Names.end())
    return static_cast<Enum>(Found - Names.begin());
  fail(Name, "'" + Name.Text + "' is not " + What);
  return {};
}

bool Parser::parseAttribute(Op &O) {
  if (accept("role")) {
    O.Role = parseName<Role>(syntax::roleNames(), "a role");
    return true;
  }
  if (bool IsData = accept("data"); IsData || accept("effects")) {
    expect("(");
    do {
      if (IsData)
        O.Data.push_back(parseInteger<int64_t>());
      else
        O.Effects.push_back(
            parseName<Effect>(syntax::effectNames(), "an effect"));
    } while (accept(","));
    expect(")");
    return true;
  }
  if (accept("of")) {
    O.Ty = parseType();
    return true;
  }
  if (accept("unroll")) {
    O.Unroll = parseInteger<int>();
    return true;
  }
  for (auto [Name, Flag] : syntax::flags()) {
    if (accept(Name)) {
      O.*Flag = true;
      return true;
    }
  }
  for (auto [Name, Member] : syntax::strings()) {
    if (accept(Name)) {
      O.*Member = parseString();
      return true;
    }
  }
  return false;
}

void Parser::applySuffix(Op &O, const Token &Name) {
  auto [Mnemonic, Suffix] = Name.Text.split('.');
  if (O.is(Opcode::Math)) {
    O.Text = Suffix;
    return;
  }
  if (Suffix.empty()) {
    if (std::optional<int64_t> Kind = syntax::defaultKind(O.Code))
      O.Imm = *Kind;
    else
      fail(Name, "'" + Mnemonic + "' needs a suffix");
    return;
  }
  if (uint64_t Number = 0; !Suffix.getAsInteger(10, Number)) {
    O.Imm = static_cast<int64_t>(Number);
    return;
  }
  std::vector<llvm::StringRef> Kinds = syntax::kindNames(O.Code);
  if (O.is(Opcode::Field) && O.Ty)
    for (const Field &F : O.Ty->Fields)
      Kinds.emplace_back(F.Name);
  auto Found = llvm::find(Kinds, Suffix);
  if (Found == Kinds.end())
    fail(Name, "'" + Mnemonic + "' has no suffix '" + Suffix + "'");
  O.Imm = Found - Kinds.begin();
}

void Parser::parseRegion(Op &O) {
  Block *B = O.addRegion();
  if (accept("(")) {
    do {
      Definition D = parseDefinition();
      const Type *Ty = typeOf(D, syntax::impliedArgument(O, B->Args.size()));
      add(Locals, D.Name, B->addArg(Ty, userName(D.Name)));
    } while (accept(","));
    expect(")");
  }
  parseBlock(*B);
}

void Parser::parseOp(Block &B) {
  std::vector<Definition> Results;
  if (peek().Kind == Token::Local) {
    do
      Results.push_back(parseDefinition());
    while (accept(","));
    expect("=");
  }
  Token Name = take(Token::Word, "an operation");
  std::optional<Opcode> Code = findOpcode(Name.Text.split('.').first);
  if (!Code)
    return fail(Name, "unknown operation '" + Name.Text + "'");

  Op &O = *Code == Opcode::Yield ? *B.yield() : *M.createOp(*Code);
  if (&O != B.yield())
    O.moveBefore(B.yield());
  if (O.is(Opcode::Call) || O.is(Opcode::Launch))
    O.Callee = find(Functions, take(Token::Symbol, "a function"), First);
  if (Value *V = parseOperand()) {
    O.addOperand(V);
    while (accept(",")) {
      if (!(V = parseOperand()))
        return fail(peek(), "expected an operand");
      O.addOperand(V);
    }
  }
  O.Ty = syntax::impliedSubject(O);
  while (parseAttribute(O))
    ;
  applySuffix(O, Name);

  if (O.is(Opcode::If) || O.isLoop())
    parseRegion(O);
  if (O.is(Opcode::If) && accept("else"))
    parseRegion(O);
  else if (O.is(Opcode::If))
    O.addRegion();
  for (const Definition &D : Results) {
    const Type *Ty = typeOf(D, syntax::impliedResult(O, O.Results.size()));
    add(Locals, D.Name, O.addResult(Ty, userName(D.Name)));
  }
  endLine();
  if (O.is(Opcode::Yield) && peek().Text != "}")
    fail(peek(), "expected '}' after a yield");
}

void Parser::parseBlock(Block &B) {
  llvm::SaveAndRestore Nested(Depth, Depth + 1);
  if (Depth > MaxDepth)
    fail(peek(), "nested too deeply");
  expect("{");
  skipBlankLines();
  while (!atEnd() && peek().Text != "}")
    parseOp(B);
  expect("}");
}

/// Functions, and records behind pointers, may be used before their lines.
void Parser::declareAhead() {
  while (!atEnd()) {
    if (accept("func") || accept("kernel")) {
      Token Name = take(Token::Symbol, "a function's name");
      Function *F = M.createFunction(userName(Name));
      add(Functions, Name, F);
      First = First ? First : F;
    } else if (accept("record")) {
      Token Name = take(Token::Word, "a record's name");
      std::string Spelling = parseString();
      expect("size");
      auto Size = parseInteger<uint64_t>();
      expect("align");
      Type *Ty = M.createRecord(Spelling, Size, parseInteger<uint64_t>());
      add<const Type *>(Types, Name, Ty);
      Incomplete[Ty] = Ty;
    }
    while (!atEnd() && !accept("\n"))
      ++Next;
  }
  if (Error.empty())
    Next = 0;
}

void Parser::parseRecord() {
  Type *Ty = Incomplete.lookup(Types.lookup(peek().Text));
  if (!Ty)
    return fail(peek(), "expected a new record");
  // declareAhead() has read the name, the spelling, the size and the alignment.
  Next += 6;
  Ty->IsUnion = accept("union");
  Ty->IsTrivial = !accept("nontrivial");
  expect("{");
  skipBlankLines();
  while (!atEnd() && peek().Text != "}") {
    Field F;
    F.IsConst = accept("const");
    if (peek(1).Text == ":") {
      F.Name = take(Token::Word, "a field's name").Text;
      expect(":");
    }
    F.Ty = parseType();
    expect("at");
    F.Offset = parseInteger<uint64_t>();
    Ty->Fields.push_back(F);
    bool HasMore = accept(",");
    skipBlankLines();
    if (!HasMore)
      break;
  }
  expect("}");
  Incomplete.erase(Ty);
}

void Parser::parseAlias() {
  Token Name = take(Token::Word, "an alias's name");
  std::string Spelling = parseString();
  expect("=");
  add(Types, Name, M.alias(parseType(), Spelling));
}

void Parser::parseGlobal() {
  Token Name = take(Token::Symbol, "a global's name");
  Global Var;
  Var.Name = userName(Name);
  expect(":");
  Var.Ty = parseType();
  if (accept("in")) {
    Token Word = take(Token::Word, "a memory space");
    const auto *Found = llvm::find(syntax::spaceNames(), Word.Text);
    if (Found == syntax::spaceNames().end())
      return fail(Word, "unknown memory space '" + Word.Text + "'");
    Var.Where = static_cast<Space>(Found - syntax::spaceNames().begin());
  }
  Var.IsConst = accept("const");
  Var.IsDynamic = accept("dynamic");
  Var.IsAdjoint = accept("adjoint");
  if (accept("align"))
    Var.Align = parseInteger<uint64_t>();
  if (accept("spelling"))
    Var.Spelling = parseString();
  if (accept("body"))
    Var.Body = find(Functions, take(Token::Symbol, "a function"), First);
  add(Globals, Name, M.createGlobal(Var));
}

void Parser::parseFunction(bool IsKernel) {
  Function *F = find<Function *>(
      Functions, take(Token::Symbol, "a function's name"), nullptr);
  if (!F)
    return;
  F->IsKernel = IsKernel;
  Locals.clear();
  expect("(");
  if (peek().Text != ")") {
    do {
      skipBlankLines();
      Definition D = parseDefinition();
      Parameter Info;
      Info.IsByValue = accept("byvalue");
      Info.IsRestrict = accept("restrict");
      Info.IsAdjoint = accept("adjoint");
      add(Locals, D.Name,
          F->addParam(typeOf(D, nullptr), userName(D.Name), Info));
    } while (accept(","));
  }
  expect(")");
  F->HasDistinctArguments = accept("distinct");
  if (accept("threads"))
    F->MaxThreads = parseInteger<unsigned>();
  parseBlock(*F->Body);
}

llvm::Expected<Function *> Parser::run() {
  declareAhead();
  skipBlankLines();
  while (!atEnd()) {
    if (accept("record"))
      parseRecord();
    else if (accept("alias"))
      parseAlias();
    else if (accept("global"))
      parseGlobal();
    else if (accept("func"))
      parseFunction(false);
    else if (accept("kernel"))
      parseFunction(true);
    else
      fail(peek(), "expected 'func', 'kernel', 'global', 'record' or 'alias'");
    endLine();
  }
  if (!First)
    fail(peek(), "expected a function");
  if (!Error.empty())
    return llvm::createStringError(Error);
  return First;
}

} // namespace

llvm::Expected<Function *> parse(llvm::StringRef Source, Module &M) {
  return Parser(Source, M).run();
}

} // namespace clad::ir
