//===- OverlapFolding.h - Removes alias checks that cannot fail -----------===//

#ifndef CLAD_PLUGIN_OVERLAPFOLDING_H
#define CLAD_PLUGIN_OVERLAPFOLDING_H

namespace llvm {
class PassBuilder;
} // namespace llvm

namespace clad::plugin {

/// Answers clad::detail::may_overlap and may_share_adjoint where LLVM can. A
/// check of a local array's address would keep that array out of registers.
void foldOverlapTests(llvm::PassBuilder &Builder);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_OVERLAPFOLDING_H
