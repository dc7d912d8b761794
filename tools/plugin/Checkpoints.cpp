//===- Checkpoints.cpp - #pragma clad checkpoint loop ---------------------===//

#include "Checkpoints.h"

using namespace clang;

namespace clad::plugin {

bool readCheckpoint(Preprocessor &PP, Token &Word) {
  if (PP.getSpelling(Word) != "checkpoint")
    return false;
  PP.LexUnexpandedToken(Word);
  return PP.getSpelling(Word) == "loop";
}

bool precedesLoop(Preprocessor &PP, SourceLocation Last) {
  if (Last.isMacroID())
    return true;
  auto Advance = [&](SourceLocation From) {
    return Lexer::findNextToken(From, PP.getSourceManager(), PP.getLangOpts());
  };
  auto LineOf = [&](const Token &T) {
    return PP.getSourceManager().getSpellingLineNumber(T.getLocation());
  };
  std::optional<Token> Next = Advance(Last);
  // Other directives, such as `#pragma unroll`, may stand between.
  while (Next && Next->is(tok::hash)) {
    unsigned Line = LineOf(*Next);
    while (Next && Next->isNot(tok::eof) && LineOf(*Next) == Line)
      Next = Advance(Next->getLocation());
  }
  if (!Next || Next->isNot(tok::raw_identifier))
    return Next && Next->is(tok::l_square);
  StringRef Word = Next->getRawIdentifier();
  return llvm::is_contained({"for", "while", "do"}, Word) ||
         PP.isMacroDefined(Word);
}

} // namespace clad::plugin
