//===- Fatbin.h - Finding PTX in a fat binary -----------------------------===//

#ifndef CLAD_SIM_PTX_FATBIN_H
#define CLAD_SIM_PTX_FATBIN_H

#include <map>
#include <string>
#include <string_view>

namespace clad::sim {

struct DeviceImage {
  std::string PTX;
  /// Registers per thread of each kernel, if there is sm_90 machine code. PTX
  /// does not say, and a launch that needs too many fails on a GPU.
  std::map<std::string, unsigned, std::less<>> Registers;
  /// Why there is no PTX.
  std::string Error;
};

/// \p Wrapper is what the compiler passes to __cudaRegisterFatBinary.
DeviceImage readFatbin(const void *Wrapper);

/// Expands an LZ4 block. The result is cut short if the block is malformed.
std::string expandLZ4(std::string_view Block, size_t Size);

} // namespace clad::sim

#endif // CLAD_SIM_PTX_FATBIN_H
