//===- Lexer.h - PTX tokens -----------------------------------------------===//

#ifndef CLAD_SIM_PTX_LEXER_H
#define CLAD_SIM_PTX_LEXER_H

#include <cstdint>
#include <string_view>

namespace clad::sim::ptx {

struct Token {
  enum KindType : uint8_t { End, Word, Directive, Number, String, Punctuation };
  KindType Kind = End;
  /// A word keeps its dotted suffixes ("ld.global.b32", "%tid.x").
  std::string_view Text;
  unsigned Line = 0;
};

class Lexer {
public:
  Lexer(std::string_view Text, unsigned FirstLine)
      : Text(Text), Line(FirstLine) {}
  Token next();

private:
  char peek(size_t Ahead = 0) const {
    return At + Ahead < Text.size() ? Text[At + Ahead] : '\0';
  }
  void skipBlanks();
  void skipName(bool WithDots);
  void skipNumber();
  void skipString();

  std::string_view Text;
  size_t At = 0;
  unsigned Line;
};

} // namespace clad::sim::ptx

#endif // CLAD_SIM_PTX_LEXER_H
