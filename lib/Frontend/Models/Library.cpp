//===- Library.cpp - Library functions that are known by their names ------===//

#include "Frontend/Models/Library.h"

#include "Frontend/Models/MessageModels.h"
#include "Frontend/Models/StandIns.h"

#include "clang/Basic/SourceManager.h"

using namespace clang;

namespace clad::frontend {

bool isInSystemHeader(const Decl &D) {
  const SourceManager &Sources = D.getASTContext().getSourceManager();
  return Sources.isInSystemHeader(D.getLocation());
}

bool isLibraryFunction(const FunctionDecl &F) {
  if (const FunctionDecl *Definition = F.getDefinition())
    return isInSystemHeader(*Definition);
  return F.getBuiltinID() || F.isExternC() ||
         F.isReplaceableGlobalAllocationFunction() ||
         isInSystemHeader(*F.getFirstDecl());
}

std::string namespaceOf(const Decl &D) {
  std::string Path;
  for (const DeclContext *DC = D.getDeclContext(); DC; DC = DC->getParent())
    if (const auto *Namespace = dyn_cast<NamespaceDecl>(DC);
        Namespace && !Namespace->isInline())
      Path = Namespace->getNameAsString() + (Path.empty() ? "" : "::") + Path;
  return Path;
}

StringRef baseName(const FunctionDecl &F) {
  StringRef Name = F.getIdentifier() ? F.getName() : "";
  if (!Name.consume_front("__builtin_"))
    Name.consume_front("__nv_");
  return Name;
}

Modelled modelLibraryCall(Program &P, Invocation &Call) {
  for (auto *Model : {modelNarrow, modelAsync, modelCuda, modelRuntime,
                      modelComplex, modelMath, modelMemory, modelGroups,
                      modelCub, modelThrust, modelMessages, modelUntraced})
    if (Modelled Result = Model(P, Call))
      return Result;
  return std::nullopt;
}

} // namespace clad::frontend
