//===- Lexer.cpp - PTX tokens ---------------------------------------------===//

#include "PTX/Lexer.h"

#include <algorithm>

namespace clad::sim::ptx {

static bool isDigit(char C) { return C >= '0' && C <= '9'; }

static bool isNameChar(char C) {
  return (C >= 'a' && C <= 'z') || (C >= 'A' && C <= 'Z') || isDigit(C) ||
         C == '_' || C == '$';
}

void Lexer::skipBlanks() {
  while (At < Text.size()) {
    char C = peek();
    if (C == '/' && peek(1) == '/') {
      At = std::min(Text.find('\n', At), Text.size());
    } else if (C == '/' && peek(1) == '*') {
      size_t Stop = std::min(Text.find("*/", At + 2), Text.size() - 2) + 2;
      Line += std::count(Text.begin() + At, Text.begin() + Stop, '\n');
      At = Stop;
    } else if (C == ' ' || C == '\t' || C == '\r' || C == '\n') {
      Line += C == '\n';
      ++At;
    } else {
      return;
    }
  }
}

void Lexer::skipName(bool WithDots) {
  for (++At;; ++At) {
    if (peek() == ':' && peek(1) == ':')
      ++At;
    else if (!isNameChar(peek()) && !(WithDots && peek() == '.'))
      return;
  }
}

void Lexer::skipNumber() {
  size_t Start = At;
  skipName(/*WithDots=*/true);
  // The sign of a decimal exponent, which a hexadecimal 'e' must not attract.
  std::string_view Mantissa = Text.substr(Start, At - Start - 1);
  if ((Text[At - 1] | ' ') == 'e' && (peek() == '+' || peek() == '-') &&
      Mantissa.find_first_not_of("0123456789.") == std::string_view::npos)
    skipName(/*WithDots=*/false);
}

void Lexer::skipString() {
  for (++At; At < Text.size() && peek() != '"'; ++At)
    At += peek() == '\\';
  At = std::min(At + 1, Text.size());
}

Token Lexer::next() {
  skipBlanks();
  size_t Start = At;
  Token::KindType Kind = Token::Punctuation;
  char C = peek();
  if (At == Text.size()) {
    Kind = Token::End;
  } else if (isDigit(C)) {
    Kind = Token::Number;
    skipNumber();
  } else if (isNameChar(C) || C == '%') {
    Kind = Token::Word;
    skipName(/*WithDots=*/true);
  } else if (C == '.') {
    Kind = Token::Directive;
    skipName(/*WithDots=*/false);
  } else if (C == '"') {
    Kind = Token::String;
    skipString();
  } else {
    ++At;
  }
  return {Kind, Text.substr(Start, At - Start), Line};
}

} // namespace clad::sim::ptx
