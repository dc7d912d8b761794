//===- Lexer.cpp - Splits the text of the IR into tokens ------------------===//

#include "IR/Lexer.h"

#include "llvm/ADT/StringExtras.h"

namespace clad::ir {

static bool isNameCharacter(char C) {
  return llvm::isAlnum(C) || C == '_' || C == '.';
}

static Token firstToken(llvm::StringRef Text) {
  char First = Text[0];
  if (First == '"') {
    size_t Close = Text.find_first_of("\"\n", 1);
    if (Close != llvm::StringRef::npos && Text[Close] == '"')
      return {Token::String, Text.take_front(Close + 1)};
  }
  size_t Length = 1 + Text.drop_front().take_while(isNameCharacter).size();
  if (llvm::isDigit(First) || (First == '-' && Length > 1)) {
    llvm::StringRef Rest = Text.drop_front(Length);
    if (Text[Length - 1] == 'e' &&
        (Rest.consume_front("-") || Rest.consume_front("+")))
      Length += 1 + Rest.take_while(isNameCharacter).size();
    return {Token::Number, Text.take_front(Length)};
  }
  if (isNameCharacter(First))
    return {Token::Word, Text.take_front(Length)};
  if ((First == '%' || First == '@') && Length > 1)
    return {First == '%' ? Token::Local : Token::Symbol,
            Text.take_front(Length)};
  return {Token::Mark, Text.take_front()};
}

std::vector<Token> tokenize(llvm::StringRef Source) {
  std::vector<Token> Tokens;
  while (!(Source = Source.ltrim(" \t\r")).empty()) {
    if (Source.starts_with("//")) {
      Source = Source.drop_until([](char C) { return C == '\n'; });
      continue;
    }
    Tokens.push_back(firstToken(Source));
    Source = Source.drop_front(Tokens.back().Text.size());
  }
  Tokens.push_back({Token::End, Source});
  return Tokens;
}

} // namespace clad::ir
