//===- CcclGuides.cpp - Lets Clang read CCCL's deduction guides -----------===//

#include "CcclGuides.h"

using namespace clang;

namespace clad::plugin {
namespace {

class HostMarkRemover : public PPCallbacks {
public:
  explicit HostMarkRemover(Preprocessor &PP) : PP(PP) {}

  void LexedFileChanged(FileID File, LexedFileChangeReason,
                        SrcMgr::CharacteristicKind, FileID,
                        SourceLocation) override {
    const SourceManager &Sources = PP.getSourceManager();
    SourceLocation Start = Sources.getLocForStartOfFile(File);
    IdentifierInfo *Mark = PP.getIdentifierInfo("_CCCL_HOST");
    if (Removed)
      PP.appendDefMacroDirective(Mark, Removed, Start);
    Removed = Sources.getFilename(Start).ends_with("cuda/std/string_view")
                  ? PP.getMacroInfo(Mark)
                  : nullptr;
    if (Removed)
      PP.appendDefMacroDirective(Mark, PP.AllocateMacroInfo(Start));
  }

private:
  Preprocessor &PP;
  MacroInfo *Removed = nullptr;
};

} // namespace

void acceptCcclGuides(Preprocessor &PP) {
  PP.addPPCallbacks(std::make_unique<HostMarkRemover>(PP));
}

} // namespace clad::plugin
