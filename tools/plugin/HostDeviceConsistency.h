//===- HostDeviceConsistency.h - Host code in both passes -----------------===//
//
// The device pass fits the gradients of kernels to the host code that launches
// them, which it sees with __CUDA_ARCH__ defined.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_PLUGIN_HOSTDEVICECONSISTENCY_H
#define CLAD_PLUGIN_HOSTDEVICECONSISTENCY_H

#include "Driver/Gradient.h"
#include "Frontend/Program.h"

namespace clad::plugin {

/// Sets HostCodeMayDiffer and Fingerprint of \p Asked.
void compareSides(const frontend::Program &P, GradientRequest &Asked);

} // namespace clad::plugin

#endif // CLAD_PLUGIN_HOSTDEVICECONSISTENCY_H
