//===- HostDeviceConsistency.cpp - Host code in both passes ---------------===//

#include "HostDeviceConsistency.h"

#include "Frontend/Models/Library.h"

#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Lex/Lexer.h"

using namespace clang;

namespace clad::plugin {

static bool asksForSide(StringRef Text) {
  return Text.contains("__CUDA_ARCH__") || Text.contains("NV_IF_");
}

/// Libraries are trusted to mean the same on both sides.
static bool userAsksForSide(const SourceManager &Sources) {
  for (unsigned I = 0; I < Sources.local_sloc_entry_size(); ++I) {
    const SrcMgr::SLocEntry &Entry = Sources.getLocalSLocEntry(I);
    if (!Entry.isFile() ||
        SrcMgr::isSystem(Entry.getFile().getFileCharacteristic()))
      continue;
    const SrcMgr::ContentCache &File = Entry.getFile().getContentCache();
    if (File.OrigEntry &&
        !File.OrigEntry->getName().contains("clad/Differentiator/") &&
        !File.OrigEntry->getName().contains("clad/Runtime/") &&
        !File.OrigEntry->getName().contains("clad/Libraries/") &&
        asksForSide(File.getBufferDataIfLoaded().value_or("")))
      return true;
  }
  return false;
}

void compareSides(const frontend::Program &P, GradientRequest &Asked) {
  const SourceManager &Sources = P.Ctx.getSourceManager();
  if (!userAsksForSide(Sources))
    return;
  for (const FunctionDecl *F : P.hostFunctions()) {
    if (frontend::isInSystemHeader(*F) || F->isImplicit())
      continue;
    const auto *Device = F->getAttr<CUDADeviceAttr>();
    Asked.HostCodeMayDiffer |=
        (Device && !Device->isImplicit()) ||
        asksForSide(
            Lexer::getSourceText(Sources.getExpansionRange(F->getSourceRange()),
                                 Sources, P.Ctx.getLangOpts()));
    Asked.Fingerprint += const_cast<FunctionDecl *>(F)->getODRHash();
  }
  Asked.Fingerprint |= 1;
}

} // namespace clad::plugin
