//===- Textures.h - Textures as arguments of kernels ----------------------===//

#ifndef CLAD_HOST_TEXTURES_H
#define CLAD_HOST_TEXTURES_H

#include "IR/IR.h"

namespace clad {

/// Gives each kernel that \p Host launches the texels and the layout of the
/// textures among its arguments, so that it can interpolate by itself.
void bindTextures(ir::Function &Host);

/// Tells the fetches that are left that their textures are not bound.
void unbindTextures(ir::Function &Entry);

bool hasBoundTextures(const ir::Function &Kernel);

} // namespace clad

#endif // CLAD_HOST_TEXTURES_H
