//===- CcclGuides.h - Lets Clang read CCCL's deduction guides -------------===//

#ifndef CLAD_PLUGIN_CCCLGUIDES_H
#define CLAD_PLUGIN_CCCLGUIDES_H

#include "clang/Lex/Preprocessor.h"

namespace clad::plugin {

/// From CUDA 13.1, `<cuda/std/string_view>` marks deduction guides `__host__`,
/// which Clang 22 rejects. This leaves the mark out in that one file, where it
/// never stands beside `__device__`.
void acceptCcclGuides(clang::Preprocessor &PP);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_CCCLGUIDES_H
