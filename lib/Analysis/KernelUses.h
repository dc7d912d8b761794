//===- KernelUses.h - The memory that a launched kernel touches -----------===//
//
// The runtime decides from this what to save, what to run again and what needs
// an adjoint; see clad/Runtime/Host/Launched.cuh.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_ANALYSIS_KERNELUSES_H
#define CLAD_ANALYSIS_KERNELUSES_H

#include "Analysis/PointsTo.h"

namespace clad {

class KernelUses {
public:
  /// The values of clad::detail::plan::use.
  enum Flag : uint16_t {
    Read = 1,
    Written = 2,
    Needed = 4,    ///< The gradient reads it.
    Clobbered = 8, ///< The gradient writes it.
    Active = 16,
    Followed = 32,   ///< Pointers in it are used.
    Captured = 64,   ///< See Host/Twin.h.
    Retracted = 128, ///< See Host/EndPointers.h.
    Compared = 256,  ///< The kernel computes with its address.
    Stored = 512,    ///< The kernel leaves its address in memory.
    /// The argument is an integer, behind which the kernel reads useful values.
    Texture = 1024,
    Address = 2048
  };

  /// The way from the kernel's arguments to some memory.
  struct Route {
    /// An argument's position, or -1 less the Id of a variable.
    int64_t Source;
    /// How many pointers are loaded on the way; 2 stands for any more.
    int64_t Depth = 0;
    /// Where the first of those is, or -1 if it may be anywhere.
    int64_t Offset = -1;

    bool operator<(const Route &Other) const {
      return std::tie(Source, Depth, Offset) <
             std::tie(Other.Source, Other.Depth, Other.Offset);
    }
  };
  std::map<Route, unsigned> Flags;

  void addPrimal(ir::Function &Kernel);
  /// \p Selected says which parameters its adjoint parameters belong to.
  void addGradient(ir::Function &Kernel, const std::vector<bool> &Selected);

private:
  void add(const PointsTo &Mem, unsigned Id, unsigned More);
  void addAddressUses(ir::Op &O, const PointsTo &Mem);

  /// For each adjoint parameter, the position of its primal.
  std::map<unsigned, unsigned> Primals;
};

/// The first operation of \p Kernel that may give another result in another
/// run, on the same inputs.
ir::Op *findUnrepeatable(ir::Function &Kernel);

} // namespace clad

#endif // CLAD_ANALYSIS_KERNELUSES_H
