//===- Words.cpp - Reads and edits C++ text -------------------------------===//

#include "Export/Words.h"

#include "clang/AST/ASTContext.h"
#include "clang/Lex/Lexer.h"

using namespace clang;

namespace clad::exporter {

std::vector<Word> wordsOf(StringRef Text, const ASTContext &Ctx) {
  Lexer Raw({}, Ctx.getLangOpts(), Text.begin(), Text.begin(), Text.end());
  std::vector<Word> Words;
  Token Next;
  for (Raw.LexFromRawLexer(Next); Next.isNot(tok::eof);
       Raw.LexFromRawLexer(Next)) {
    size_t End = Raw.getCurrentBufferOffset();
    Span Where{End - Next.getLength(), End};
    Words.push_back({Where, Where.in(Text), Next.is(tok::raw_identifier),
                     Next.isAtStartOfLine()});
  }
  return Words;
}

static void lookUpIn(const DeclContext &Scope, DeclarationName Name,
                     SmallVectorImpl<const NamedDecl *> &Found) {
  llvm::append_range(Found, Scope.lookup(Name));
  const NamespaceDecl *Unnamed = nullptr;
  if (const auto *Unit = dyn_cast<TranslationUnitDecl>(&Scope))
    Unnamed = Unit->getAnonymousNamespace();
  else if (const auto *Namespace = dyn_cast<NamespaceDecl>(&Scope))
    Unnamed = Namespace->getAnonymousNamespace();
  if (Unnamed)
    lookUpIn(*Unnamed, Name, Found);
}

/// Generated text has a space between a word and a name that starts with `::`.
static bool startsName(ArrayRef<Word> Words, size_t I) {
  const Word *Before = I ? &Words[I - 1] : nullptr;
  if (Words[I].Text == "clad")
    return !Before || Before->Text != "::";
  return Words[I].Text == "::" &&
         !(Before && Before->End == Words[I].Begin &&
           (Before->IsIdentifier || Before->Text.ends_with(">")));
}

std::vector<QualifiedName> qualifiedNames(ArrayRef<Word> Words,
                                          ASTContext &Ctx) {
  std::vector<QualifiedName> Names;
  for (size_t I = 0; I < Words.size(); ++I) {
    if (!startsName(Words, I))
      continue;
    QualifiedName Name{Words[I], {}, {}};
    const DeclContext *Scope = Ctx.getTranslationUnitDecl();
    for (size_t J = I + !Words[I].IsIdentifier;
         Scope && J < Words.size() && Words[J].IsIdentifier; J += 2) {
      SmallVector<const NamedDecl *, 1> Found;
      lookUpIn(*Scope, &Ctx.Idents.get(Words[J].Text), Found);
      if (Found.empty())
        break;
      if (!Name.Meanings.empty())
        Name.Scopes.push_back(Name.Meanings.front());
      Name.Meanings = Found;
      Name.End = Words[J].End;
      bool GoesOn = J + 1 < Words.size() && Words[J + 1].Text == "::" &&
                    isa<NamespaceDecl, TagDecl>(Found.front());
      Scope = GoesOn ? cast<DeclContext>(Found.front()) : nullptr;
    }
    if (!Name.Meanings.empty())
      Names.push_back(std::move(Name));
  }
  return Names;
}

std::string Edits::apply(StringRef Text, Span Part) const {
  std::string Result;
  size_t Copied = Part.Begin;
  for (const auto &[Old, New] :
       llvm::make_range(List.lower_bound({Part.Begin, 0}),
                        List.lower_bound({Part.End, 0}))) {
    if (Old.first < Copied)
      continue;
    Result += Text.slice(Copied, Old.first);
    Result += New;
    Copied = Old.second;
  }
  return Result + Text.slice(Copied, Part.End).str();
}

std::string exceptAtRunTime(StringRef Text) {
  return Text.empty() ? ""
                      : ("#ifndef __CUDACC_RTC__\n" + Text + "#endif\n").str();
}

} // namespace clad::exporter
