//===- Lexer.h - Splits the text of the IR into tokens --------------------===//

#ifndef CLAD_IR_LEXER_H
#define CLAD_IR_LEXER_H

#include "llvm/ADT/StringRef.h"

#include <vector>

namespace clad::ir {

struct Token {
  /// Local is `%x` and Symbol is `@x`. Mark is any other single character, the
  /// end of a line and the quote of an unfinished string included.
  enum KindType : uint8_t { Word, Local, Symbol, Number, String, Mark, End };

  KindType Kind;
  /// Points into the source, which gives the token's place.
  llvm::StringRef Text;
};

/// The tokens of \p Source without its comments, and then an End.
std::vector<Token> tokenize(llvm::StringRef Source);

} // namespace clad::ir

#endif // CLAD_IR_LEXER_H
