//===- Kernels.cpp - Lowers the kernels that host code names --------------===//
//
// Such a kernel need not be differentiable. If it cannot be lowered, its body
// becomes one External, which is an error only if derivatives reach it.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Externals.h"
#include "Frontend/Models/Kokkos.h"

#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace clad::frontend {

void Program::finishKernel(const FunctionDecl &Decl, ir::Global &Named) {
  Host.instantiate(Decl);
  ir::Function *Kernel =
      withRules(Decl, Decl.hasBody() ? ruleFor(Decl) : nullptr);
  Diagnostics Diags;
  if (Decl.hasBody())
    finishSide(*Kernel, Diags);
  else
    Finished = Bodies.size();

  if (!Decl.hasBody() || Diags.hasErrors()) {
    Kernel->Body->yield()->setOperands({});
    while (!Kernel->Body->empty())
      Kernel->Body->front()->erase();
    ir::Builder B(Kernel->Body, Kernel->Loc);
    ExternalCall Call(*this, B);
    for (auto [Argument, Param] :
         llvm::zip_equal(Kernel->Body->Args, Decl.parameters()))
      Call.operand(Argument, Param->getType());
    ir::Op *Whole = Call.finish("", Ctx.VoidTy, nullptr);
    addHiddenEffects(Decl, *Whole);
    Whole->Role = ir::Role::Kernel;
    Whole->IsUnrepeatable = true;
    Whole->Spelling = describe(Decl);
    Whole->Reason = NotVisible;
    if (Diags.hasErrors()) {
      const Diagnostic &First = Diags.all().front();
      Whole->Loc = First.Loc;
      Whole->Reason = StringRef(First.Message).split(": ").second;
    }
  }

  // Lambdas of different instances of one template print the same.
  Kernel->Label =
      identifierFor(Decl) + "_" + llvm::utohexstr(hashOf(Decl), true);
  while (llvm::any_of(Kernels, [&](const auto &Other) {
    return Other.second->Body && Other.second->Body->Label == Kernel->Label;
  }))
    Kernel->Label += "x";
  Kernel->IsGenerated = isLeague(Decl);
  Kernel->Original = &Named;
  Named.Body = Kernel;
}

} // namespace clad::frontend
