//===- Parser.cpp - PTX syntax trees and their parser ---------------------===//

#include "PTX/Parser.h"

#include "PTX/Lexer.h"
#include "Support/Bits.h"
#include "Support/Report.h"

#include <algorithm>
#include <charconv>

namespace clad::sim::ptx {
namespace {

constexpr uint64_t MaxVariableSize = uint64_t(1) << 36;

/// After an error the parser sees only the end of the text, so every loop ends.
class Parser {
public:
  Parser(std::string_view Text, unsigned Line, std::string &Error)
      : Tokens(Text, Line), Current(Tokens.next()), Error(Error) {}

  void parseModule(Module &M);
  void parseBody(Body &B);

private:
  bool atEnd() const { return Current.Kind == Token::End; }
  bool at(std::string_view Text) const { return Current.Text == Text; }
  Token take() {
    Token Taken = Current;
    if (!atEnd())
      Current = Tokens.next();
    return Taken;
  }
  bool accept(std::string_view Text) {
    if (!at(Text))
      return false;
    take();
    return true;
  }
  void expect(std::string_view Text) {
    if (!accept(Text))
      fail(quote(Text));
  }
  void fail(const std::string &Expected) {
    if (Error.empty())
      Error = format("PTX line %u: expected ", Current.Line) + Expected +
              ", found " + (atEnd() ? "the end" : quote(Current.Text));
    Current = {};
  }
  std::string_view parseName() {
    if (Current.Kind != Token::Word)
      fail("a name");
    return take().Text;
  }
  std::optional<Space> spaceHere() const {
    return Current.Kind == Token::Directive ? spaceNamed(Current.Text.substr(1))
                                            : std::nullopt;
  }
  void skipLine(unsigned Line) {
    while (!atEnd() && Current.Line == Line)
      take();
  }
  void skipStatement() {
    while (!atEnd() && !accept(";"))
      take();
  }

  std::string_view skipBraces();
  Value parseNumber();
  uint64_t parseInteger() { return parseNumber().Bits; }
  uint64_t parseOffset();
  Value parseScalar();
  Value parseOperand();
  Type parseType();
  void parseElement(Variable &V, Type T);
  void parseInitializer(Variable &V, Type T);
  void parseVariables(std::vector<Variable> &Into, bool External, bool Single);
  std::vector<Variable> parseParameters();
  Function parseFunction();
  void parseRegisters(Scope &S);
  void parseLocation(Location &Where);
  void parseLabel(Body &B, unsigned Scope, std::string_view Name);
  void parseStatement(Body &B, unsigned Scope, Location Where);

  Lexer Tokens;
  Token Current;
  std::string &Error;
};

std::string_view Parser::skipBraces() {
  const char *Start = Current.Text.data();
  expect("{");
  for (unsigned Depth = 1; !atEnd();) {
    Depth += at("{");
    Depth -= at("}");
    const char *Stop = take().Text.data() + 1;
    if (Depth == 0)
      return {Start, size_t(Stop - Start)};
  }
  fail("'}'");
  return {};
}

Value Parser::parseNumber() {
  Value V;
  bool Minus = accept("-");
  if (Current.Kind != Token::Number) {
    fail("a number");
    return V;
  }
  std::string_view Text = Current.Text;
  if (Text.back() == 'U')
    Text.remove_suffix(1);
  const char *Begin = &Text.front();
  const char *End = Begin + Text.size();
  int Prefix = Text.size() > 2 && Text[0] == '0' ? Text[1] | ' ' : 0;
  std::from_chars_result Parsed;
  if (Prefix == 'x' || Prefix == 'f' || Prefix == 'd' || Prefix == 'b') {
    Parsed = std::from_chars(Begin + 2, End, V.Bits, Prefix == 'b' ? 2 : 16);
    if (Prefix == 'f' || Prefix == 'd')
      V.Kind = Prefix == 'f' ? Value::Float32 : Value::Float64;
  } else if (Text.find_first_of(".eE") != std::string_view::npos) {
    double Real = 0;
    Parsed = std::from_chars(Begin, End, Real);
    V.Kind = Value::Float64;
    V.Bits = toBits(Real);
  } else {
    Parsed = std::from_chars(Begin, End, V.Bits, Text[0] == '0' ? 8 : 10);
  }
  if (Parsed.ec != std::errc() || Parsed.ptr != End)
    fail("a number");
  take();
  if (Minus && V.Kind == Value::Integer)
    V.Bits = -V.Bits;
  else if (Minus)
    V.Bits ^= uint64_t(1) << (V.Kind == Value::Float32 ? 31 : 63);
  return V;
}

uint64_t Parser::parseOffset() {
  uint64_t Offset = 0;
  while (accept("+") || at("-"))
    Offset += parseInteger();
  return Offset;
}

Value Parser::parseScalar() {
  Value V;
  V.Negated = accept("!");
  if (Current.Kind != Token::Word && !V.Negated)
    return parseNumber();
  V.Kind = Value::Name;
  V.Symbol = parseName();
  V.Bits = parseOffset();
  return V;
}

Value Parser::parseOperand() {
  Value V;
  if (accept("[")) {
    V = parseScalar();
    V.Kind = Value::Address;
    // The coordinates of a texture. Only to run such an instruction is an
    // error.
    while (accept(","))
      parseOperand();
    expect("]");
    return V;
  }
  V.Kind = Value::List;
  if (at("{") || at("(")) {
    std::string_view Close = take().Text == "{" ? "}" : ")";
    while (!atEnd() && !at(Close)) {
      V.Items.push_back(parseScalar());
      accept(",");
    }
    expect(Close);
    return V;
  }
  Value First = parseScalar();
  if (!accept("|"))
    return First;
  V.Items = {First, parseScalar()};
  return V;
}

Type Parser::parseType() {
  std::optional<Type> T;
  if (Current.Kind == Token::Directive)
    T = typeNamed(Current.Text.substr(1));
  if (!T)
    fail("a type");
  take();
  return T.value_or(Type::B8);
}

// A literal, "name+4", "generic(name)+4", or one byte of an address, which is
// written as a mask applied to it: "0xFF00(generic(name))".
void Parser::parseElement(Variable &V, Type T) {
  Relocation R{V.Bytes.size(), std::min(sizeOf(T), 8U), 0, {}, 0};
  uint64_t Bits = 0;
  bool Masked = false;
  if (Current.Kind != Token::Word) {
    Bits = parseNumber().bitsAs(T);
    Masked = Bits && accept("(");
    R.Shift = Masked ? __builtin_ctzll(Bits) : 0;
  }
  if (Current.Kind == Token::Word) {
    R.Symbol = parseName();
    if (R.Symbol == "generic" && accept("(")) {
      R.Symbol = parseName();
      expect(")");
    }
    R.Addend = parseOffset();
    V.Relocations.push_back(R);
  }
  if (Masked)
    expect(")");
  for (unsigned I = 0; I < sizeOf(T); ++I, Bits >>= 8)
    V.Bytes.push_back(uint8_t(Bits));
}

void Parser::parseInitializer(Variable &V, Type T) {
  int Depth = 0;
  do {
    while (accept("{"))
      ++Depth;
    parseElement(V, T);
    while (accept("}"))
      --Depth;
  } while (Depth > 0 && accept(","));
  if (V.Size == 0)
    V.Size = V.Bytes.size();
  if (V.Bytes.size() > V.Size)
    fail("an initializer that fits its variable");
}

void Parser::parseVariables(std::vector<Variable> &Into, bool External,
                            bool Single) {
  Variable Common;
  Common.External = External;
  std::optional<Space> Home = spaceHere();
  if (!Home)
    return fail("a state space");
  Common.Home = *Home;
  take();
  if (accept(".attribute"))
    while (!atEnd() && !accept(")"))
      Common.Managed |= take().Text == ".managed";
  uint64_t Align = accept(".align") ? parseInteger() : 1;
  uint64_t Width = accept(".v2") ? 2 : 1;
  Width = accept(".v4") ? 4 : Width;
  Type T = parseType();
  if (Align > 65536 || (Align & (Align - 1)))
    fail("a power of two as the alignment");
  Common.Size = Width * sizeOf(T);
  Common.Align = std::max({Align, Common.Size, uint64_t(1)});
  // ".ptr .global .align 8" describes what a parameter points to.
  while (Current.Kind == Token::Directive || Current.Kind == Token::Number)
    take();
  do {
    Variable V = Common;
    V.Name = parseName();
    while (accept("[")) {
      uint64_t Count = at("]") ? 0 : parseInteger();
      if (__builtin_mul_overflow(V.Size, Count, &V.Size) ||
          V.Size > MaxVariableSize)
        fail("a smaller array");
      expect("]");
    }
    if (accept("="))
      parseInitializer(V, T);
    Into.push_back(std::move(V));
  } while (!Single && accept(","));
}

std::vector<Variable> Parser::parseParameters() {
  std::vector<Variable> Parameters;
  if (!accept("(") || accept(")"))
    return Parameters;
  do
    parseVariables(Parameters, /*External=*/false, /*Single=*/true);
  while (accept(","));
  expect(")");
  return Parameters;
}

Function Parser::parseFunction() {
  Function F;
  F.IsKernel = take().Text == ".entry";
  F.Results = parseParameters();
  F.Name = parseName();
  F.Parameters = parseParameters();
  while (Current.Kind == Token::Directive) {
    std::string_view Directive = take().Text;
    if (Directive == ".pragma")
      skipStatement();
    std::array<uint64_t, 3> Extent = {1, 1, 1};
    for (size_t I = 0; I < 3 && Current.Kind == Token::Number; ++I) {
      Extent[I] = parseInteger();
      accept(",");
    }
    if (Directive == ".reqntid")
      F.RequiredThreads = Extent;
    if (Directive == ".reqntid" || Directive == ".maxntid")
      F.MaxThreads = Extent[0] * Extent[1] * Extent[2];
  }
  F.BodyLine = Current.Line;
  if (!accept(";"))
    F.BodyText = skipBraces();
  return F;
}

void Parser::parseModule(Module &M) {
  while (!atEnd()) {
    unsigned Line = Current.Line;
    bool External = accept(".extern");
    if (accept(".visible") || accept(".weak") || accept(".common"))
      continue;
    if (at(".func") || at(".entry")) {
      M.Functions.push_back(parseFunction());
    } else if (spaceHere()) {
      parseVariables(M.Variables, External, /*Single=*/false);
      expect(";");
    } else if (accept(".target")) {
      std::string_view Name = parseName();
      if (Name.size() > 3)
        std::from_chars(&Name[3], Name.data() + Name.size(), M.Arch);
      skipLine(Line);
    } else if (accept(".address_size")) {
      expect("64");
    } else if (accept(".file")) {
      unsigned Index = parseInteger();
      if (Current.Kind == Token::String)
        M.Files[Index] = Current.Text.substr(1, Current.Text.size() - 2);
      skipLine(Line);
    } else if (accept(".section")) {
      take();
      skipBraces();
    } else if (at(".version") || at(".pragma") || at(".alias")) {
      skipLine(Line);
    } else {
      fail("a declaration");
    }
  }
}

void Parser::parseRegisters(Scope &S) {
  Type T = parseType();
  do {
    std::string_view Name = parseName();
    if (accept("<")) {
      S.RegisterRanges[Name] = {Declaration::Register, T, parseInteger()};
      expect(">");
    } else {
      S.Names[Name] = {Declaration::Register, T, 0};
    }
  } while (accept(","));
  expect(";");
}

void Parser::parseLocation(Location &Where) {
  unsigned Line = Current.Line;
  auto Parse = [&] {
    SourceLine Result;
    Result.File = parseInteger();
    Result.Line = parseInteger();
    return Result;
  };
  // Line 0 marks code of no particular line, and the last line is a good guess.
  if (SourceLine Source = Parse(); Source.Line) {
    Where.Source = Source;
    Where.InlinedAt = {};
  }
  while (!atEnd() && Current.Line == Line)
    if (take().Text == "inlined_at")
      Where.InlinedAt = Parse();
}

void Parser::parseLabel(Body &B, unsigned Scope, std::string_view Name) {
  if (at(".callprototype") || at(".calltargets"))
    return skipStatement();
  Declaration &D = B.Scopes[Scope].Names[Name];
  D = {Declaration::Label, Type::None, B.Statements.size()};
  if (!accept(".branchtargets"))
    return;
  D = {Declaration::BranchTable, Type::None, B.BranchTables.size()};
  std::vector<Value> &Table = B.BranchTables.emplace_back();
  do
    Table.push_back(parseScalar());
  while (accept(","));
  expect(";");
}

void Parser::parseStatement(Body &B, unsigned Scope, Location Where) {
  Statement S;
  S.Scope = Scope;
  S.Where = Where;
  S.Where.PTXLine = Current.Line;
  if (accept("@"))
    S.Guard = parseScalar();
  S.Opcode = parseName();
  if (accept(":"))
    return parseLabel(B, Scope, S.Opcode);
  if (!at(";")) {
    do
      S.Operands.push_back(parseOperand());
    while (accept(","));
  }
  if (!accept(";"))
    fail("';' after " + quote(S.Opcode));
  B.Statements.push_back(std::move(S));
}

void Parser::parseBody(Body &B) {
  B.Scopes.emplace_back();
  unsigned Scope = 0;
  Location Where;
  while (!atEnd()) {
    if (accept("{")) {
      B.Scopes.emplace_back().Parent = Scope;
      Scope = B.Scopes.size() - 1;
    } else if (accept("}")) {
      Scope = B.Scopes[Scope].Parent;
    } else if (accept(".reg")) {
      parseRegisters(B.Scopes[Scope]);
    } else if (accept(".loc")) {
      parseLocation(Where);
    } else if (at(".pragma") || at(";")) {
      skipStatement();
    } else if (spaceHere()) {
      size_t First = B.Variables.size();
      parseVariables(B.Variables, /*External=*/false, /*Single=*/false);
      expect(";");
      for (size_t I = First; I < B.Variables.size(); ++I)
        B.Scopes[Scope].Names[B.Variables[I].Name] = {Declaration::Storage,
                                                      Type::None, I};
    } else {
      parseStatement(B, Scope, Where);
    }
  }
}

} // namespace

uint64_t Value::bitsAs(Type T) const {
  if (Kind == Float64 && sizeOf(T) == 4)
    return toBits(float(fromBits<double>(Bits)));
  if (Kind == Float32 && T == Type::F64)
    return toBits(double(fromBits<float>(Bits)));
  return Bits;
}

Module parseModule(std::string_view Text) {
  Module M;
  Parser(Text, 1, M.Error).parseModule(M);
  return M;
}

Body parseBody(const Function &F) {
  Body B;
  Parser(F.BodyText, F.BodyLine, B.Error).parseBody(B);
  return B;
}

} // namespace clad::sim::ptx
