//===- Interject.cpp - Parses generated text in the middle of a file ------===//

#include "Interject.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Parse/Parser.h"

using namespace clang;

namespace clad::plugin {

bool canInterject(Sema &S) {
  return S.CurContext->isTranslationUnit() && !S.inTemplateInstantiation() &&
         S.TUScope && S.getCurScope() == S.TUScope &&
         S.getPreprocessor().getCodeCompletionHandler();
}

/// The tokens of \p Text, up to and with its end.
static std::vector<Token> tokensOf(StringRef Text, Preprocessor &PP) {
  SourceManager &Sources = PP.getSourceManager();
  FileID File = Sources.createFileID(
      llvm::MemoryBuffer::getMemBufferCopy(Text, "<clad>"), SrcMgr::C_System);
  Lexer Words(File, Sources.getBufferOrFake(File), Sources, PP.getLangOpts());
  std::vector<Token> Tokens;
  do {
    Token &Next = Tokens.emplace_back();
    Words.LexFromRawLexer(Next);
    if (Next.is(tok::raw_identifier))
      PP.LookUpIdentifierInfo(Next);
  } while (Tokens.back().isNot(tok::eof));
  return Tokens;
}

void interject(StringRef Text, Sema &S) {
  Preprocessor &PP = S.getPreprocessor();
  // That is the one role in which the parser makes itself known.
  auto &Reader = static_cast<Parser &>(*PP.getCodeCompletionHandler());
  std::vector<Token> Tokens = tokensOf(Text, PP);
  Tokens.push_back(Reader.getCurToken());
  PP.EnterTokenStream(ArrayRef(Tokens).copy(PP.getPreprocessorAllocator()),
                      /*DisableMacroExpansion=*/true, /*IsReinject=*/true);
  Reader.ConsumeAnyToken();
  while (Reader.getCurToken().isNot(tok::eof)) {
    Parser::DeclGroupPtrTy Group;
    auto State = Sema::ModuleImportState::NotACXX20Module;
    Reader.ParseTopLevelDecl(Group, State);
    if (Group)
      S.getASTConsumer().HandleTopLevelDecl(Group.get());
  }
  Reader.ConsumeAnyToken();
}

} // namespace clad::plugin
