//===- Shadows.h - Where the adjoint of each element is -------------------===//
//
// Each object that carries derivatives has an adjoint object of the same
// layout, and each pointer into it has a shadow: the same place in the adjoint.
// Where the primal's memory holds a pointer, the adjoint holds its shadow. A
// pointer to memory without an adjoint is its own shadow, so a pointer that may
// be either is told apart at run time by comparing the two.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_DIFFERENTIATOR_SHADOWS_H
#define CLAD_DIFFERENTIATOR_SHADOWS_H

#include "Analysis/LaunchFacts.h"
#include "IR/Builder.h"

namespace clad {

/// The name of the adjoint of something named \p Name, if that has a name.
std::string adjointName(llvm::StringRef Name);

/// The type of the parameter for the adjoint of the parameter \p Param.
const ir::Type *adjointParameterType(ir::Module &M, ir::Value *Param);

/// Adds the computation of shadows to the forward sweep, as they are asked for.
class Shadows {
public:
  /// Gives the entry a parameter for each selected adjoint, and callees a
  /// parameter and a result for each shadow.
  Shadows(ir::Function &Entry, const std::vector<bool> &Selected,
          const PointsTo &Mem, const Activity &Act, LaunchFacts &Launch,
          Diagnostics &Diags);

  ir::Value *of(ir::Value *Pointer);
  /// The entry's parameter for the adjoint of its selected parameter \p Param.
  ir::Value *adjointParameter(ir::Value *Param) const {
    return Parameters.lookup(Param);
  }

private:
  ir::Value *create(ir::Value *Pointer);
  ir::Value *ofVariable(ir::Value *Pointer);
  ir::Value *ofLoaded(ir::Op &Load);
  ir::Value *ofAddressed(ir::Value *Pointer);
  bool isPassed(ir::Value *Pointer) const {
    return Act.hasShadow(Pointer) && !Act.isAddressed(Pointer);
  }
  ir::Value *ofCarried(ir::Op &L, unsigned Carried, bool WantsFinal);
  ir::Value *scratch(ir::Builder B, ir::Value *Pointer);
  unsigned scratchNumber(ir::Value *Pointer, ir::Location Loc);
  void extendCallees();

  ir::Function &Entry;
  const PointsTo &Mem;
  const Activity &Act;
  LaunchFacts &Launch;
  Diagnostics &Diags;
  llvm::DenseMap<ir::Value *, ir::Value *> Known, Parameters;
};

} // namespace clad

#endif // CLAD_DIFFERENTIATOR_SHADOWS_H
