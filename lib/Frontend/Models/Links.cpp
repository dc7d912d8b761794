//===- Links.cpp - Visible code for the links of lists and maps -----------===//

#include "Frontend/Models/Links.h"

#include "Frontend/Models/Library.h"

#include "clang/Sema/Sema.h"

using namespace clang;

namespace clad::frontend {

QualType linkedNode(const FunctionDecl &F) {
  const auto *Method = dyn_cast<CXXMethodDecl>(&F);
  if (!isLibraryFunction(F) ||
      !(Method ? Method->getParent()->getName() == "_List_node_base"
               : baseName(F).starts_with("_Rb_tree_")))
    return {};
  return hasObject(F) ? Method->getFunctionObjectParameterType()
                      : F.parameters().back()->getType()->getPointeeType();
}

bool linksReals(Program &P, const FunctionDecl &F) {
  const auto *Class =
      dyn_cast<ClassTemplateSpecializationDecl>(F.getDeclContext());
  return Class &&
         llvm::any_of(Class->getTemplateArgs().asArray(), [&](auto &Argument) {
           return Argument.getKind() == TemplateArgument::Type &&
                  leadsToReals(P.Ty.memory(Argument.getAsType()));
         });
}

void replaceLink(Program &P, ir::Op &External, const FunctionDecl &F) {
  StringRef Name = baseName(F);
  if (!Name.consume_front("_Rb_tree_"))
    Name.consume_front("_M_");
  auto *Template = dyn_cast_or_null<FunctionTemplateDecl>(
      lookUp(P.Ctx, ("clad::detail::links::" + Name).str()));
  if (!Template)
    return;
  const FunctionDecl &Twin = *P.Host.sema().InstantiateFunctionDeclaration(
      Template,
      TemplateArgumentList::CreateCopy(
          P.Ctx, TemplateArgument(
                     linkedNode(F).getCanonicalType().getUnqualifiedType())),
      F.getLocation());
  ir::Builder B(&External);
  Invocation Call{Twin, B, nullptr, External.operands()};
  Value *Result = P.callWithoutRules(Call);
  External.replaceWith(Result ? ir::Values{Result} : ir::Values());
}

} // namespace clad::frontend
