//===- Signature.cpp - Describes a function to the Python package ---------===//

#include "Signature.h"

#include "Frontend/Report.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/Basic/SourceManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace clang;

namespace clad::plugin {

namespace {

/// What NumPy calls the numbers that \p Ty consists of, if they are all alike.
std::string elementTypeOf(QualType Ty, const ASTContext &Ctx) {
  Ty = Ctx.getBaseElementType(Ty);
  if (Ty->isIncompleteType())
    return "";
  std::string Bits = std::to_string(Ctx.getTypeSize(Ty));
  if (Ty->isBooleanType())
    return "bool";
  if (Ty->isIntegralOrEnumerationType() && Ctx.getTypeSize(Ty) <= 64)
    return (Ty->isSignedIntegerOrEnumerationType() ? "int" : "uint") + Bits;
  if (Ty->isSpecificBuiltinType(BuiltinType::Float) ||
      Ty->isSpecificBuiltinType(BuiltinType::Double))
    return "float" + Bits;
  const RecordDecl *Record = Ty->getAsRecordDecl();
  if (!Record || Record->field_empty())
    return "";
  if (Record->getName() == "__half")
    return "float16";
  if (Record->getName() == "__nv_bfloat16")
    return "bfloat16";
  std::string First = elementTypeOf(Record->field_begin()->getType(), Ctx);
  return llvm::all_of(Record->fields(),
                      [&](const FieldDecl *Field) {
                        return elementTypeOf(Field->getType(), Ctx) == First;
                      })
             ? First
             : "";
}

llvm::json::Object describeParameter(const ParmVarDecl &Param,
                                     Diagnostics &Diags) {
  const ASTContext &Ctx = Param.getASTContext();
  QualType Ty = Param.getType(), Pointee = Ty->getPointeeType();
  llvm::json::Object Facts{{"name", Param.getName()}};
  if (const RecordDecl *Handle =
          Ty->isPointerType() ? Pointee->getAsRecordDecl() : nullptr;
      Handle && Handle->getName() == "CUstream_st") {
    Facts["kind"] = "stream";
    return Facts;
  }
  std::string Element = Ty->isPointerType() ? elementTypeOf(Pointee, Ctx)
                        : Ty->isArithmeticType() || Ty->isEnumeralType()
                            ? elementTypeOf(Ty, Ctx)
                            : "";
  if (Element.empty() || Param.getName().empty()) {
    Diags.report(Diag::OperatorParameter,
                 {Param.getLocation().getRawEncoding()});
    return Facts;
  }
  Facts["kind"] = Ty->isPointerType() ? "tensor" : "number";
  Facts["dtype"] = Element;
  if (Ty->isPointerType()) {
    Facts["is_const"] = Pointee.isConstQualified();
    Facts["alignment"] = Ctx.getTypeAlignInChars(Pointee).getQuantity();
  }
  return Facts;
}

class Describer : public ASTConsumer {
public:
  explicit Describer(StringRef Variable) : Variable(Variable) {}

  void HandleTranslationUnit(ASTContext &Ctx) override {
    const auto *Var = Ctx.getTranslationUnitDecl()
                          ->lookup(&Ctx.Idents.get(Variable))
                          .find_first<VarDecl>();
    if (!Var || Ctx.getDiagnostics().hasErrorOccurred())
      return;
    const APValue *Address = Var->evaluateValue();
    const auto *F =
        Address && Address->isLValue()
            ? dyn_cast_or_null<FunctionDecl>(
                  Address->getLValueBase().dyn_cast<const ValueDecl *>())
            : nullptr;
    Diagnostics Diags;
    if (F)
      llvm::outs() << describe(F->getDefinition() ? *F->getDefinition() : *F,
                               Diags)
                   << "\n";
    else
      Diags.report(Diag::UnknownFunction,
                   {Var->getLocation().getRawEncoding()});
    llvm::outs().flush();
    frontend::show(Diags, Ctx.getDiagnostics());
  }

private:
  static llvm::json::Value describe(const FunctionDecl &F, Diagnostics &Diags) {
    const ASTContext &Ctx = F.getASTContext();
    llvm::json::Array Parameters, Files;
    for (const ParmVarDecl *Param : F.parameters())
      Parameters.push_back(describeParameter(*Param, Diags));
    const SourceManager &Sources = Ctx.getSourceManager();
    for (unsigned I = 0; I < Sources.local_sloc_entry_size(); ++I)
      if (const SrcMgr::SLocEntry &Entry = Sources.getLocalSLocEntry(I);
          Entry.isFile() &&
          !SrcMgr::isSystem(Entry.getFile().getFileCharacteristic()))
        if (OptionalFileEntryRef File =
                Entry.getFile().getContentCache().OrigEntry)
          Files.push_back(llvm::toHex(File->getName()));
    QualType Result = F.getReturnType();
    return llvm::json::Object{{"is_kernel", F.hasAttr<CUDAGlobalAttr>()},
                              {"result", Result->isRealFloatingType()
                                             ? elementTypeOf(Result, Ctx)
                                             : ""},
                              {"parameters", std::move(Parameters)},
                              {"files", std::move(Files)}};
  }

  std::string Variable;
};

} // namespace

std::unique_ptr<ASTConsumer> describeFunction(StringRef Variable) {
  return std::make_unique<Describer>(Variable);
}

} // namespace clad::plugin
