//===- Selection.cpp - What a request differentiates by -------------------===//

#include "Frontend/Selection.h"

#include "Frontend/Program.h"

#include "clang/AST/Attr.h"
#include "clang/AST/RecordLayout.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace clad::frontend {

/// Beyond this, reverse mode gives the same in less time.
static constexpr unsigned MostVectorInputs = 16;

static bool isNumber(QualType Ty, const ASTContext &Ctx) {
  return isScalar(Ty) && (Ty->isRealFloatingType() ||
                          (Ty->isIntegerType() && Ctx.getTypeSize(Ty) >= 32 &&
                           Ctx.getTypeSize(Ty) <= 64));
}

namespace {

/// Follows the subscripts and fields of an item such as `p.mass[1]`.
class InputReader {
public:
  InputReader(const FunctionDecl &F, Types &Lowered)
      : F(F), Ctx(F.getASTContext()), Lowered(Lowered) {}

  Input Found = {};
  /// The position of the parameter or field, and a part of a name for it all.
  unsigned Rank = 0;
  std::string Suffix;

  /// Returns what is wrong with \p Rest, if anything. \p Root is a parameter,
  /// or a field of the object.
  std::string read(const ValueDecl &Root, StringRef Rest) {
    if (const auto *Param = dyn_cast<ParmVarDecl>(&Root)) {
      Rank = Param->getFunctionScopeIndex();
      Found.Parameter = Rank + hasObject(F);
      Ty = Param->getType().getNonReferenceType();
      IsInMemory = Param->getType()->isReferenceType() || isAggregate(Ty);
    } else {
      Rank = cast<FieldDecl>(Root).getFieldIndex();
      enter(cast<FieldDecl>(Root));
    }
    Suffix = std::to_string(Rank);
    for (Rest = Rest.ltrim(); !Rest.empty(); Rest = Rest.ltrim()) {
      if (Found.Count > 1)
        return "nothing may follow a range";
      std::string Problem = Rest.consume_front("[")   ? subscript(Rest)
                            : Rest.consume_front(".") ? field(Rest)
                                                      : "expected '[' or '.'";
      if (!Problem.empty())
        return Problem;
    }
    if (!isNumber(Ty, Ctx))
      return "it is not a floating-point value, an int or a long; name an "
             "element or a field "
             "that is, as in 'a[0]' or 'p.x'";
    if (IsInMemory)
      Found.Path.emplace_back(Offset, Lowered.memory(Ty));
    return "";
  }

private:
  void dereference() {
    if (IsInMemory)
      Found.Path.emplace_back(Offset, Lowered.value(Ty));
    Ty = Ty->getPointeeType();
    Offset = 0;
    IsInMemory = true;
  }

  void enter(const FieldDecl &Field) {
    Offset += static_cast<int64_t>(Ctx.getFieldOffset(&Field) / 8);
    Ty = Field.isBitField() ? Ctx.BoolTy : Field.getType();
    IsInMemory = true;
    if (Ty->isReferenceType())
      dereference();
  }

  /// Enters the first field of \p Class, or of a base, that satisfies \p Test.
  bool enterFirst(const CXXRecordDecl *Class,
                  llvm::function_ref<bool(const FieldDecl &)> Test) {
    if (!Class || !(Class = Class->getDefinition()))
      return false;
    for (const FieldDecl *Field : Class->fields()) {
      if (Test(*Field)) {
        enter(*Field);
        return true;
      }
    }
    return llvm::any_of(Class->bases(), [&](const CXXBaseSpecifier &Base) {
      if (Base.isVirtual())
        return false;
      const CXXRecordDecl *Part = Base.getType()->getAsCXXRecordDecl();
      int64_t Shift =
          Ctx.getASTRecordLayout(Class).getBaseClassOffset(Part).getQuantity();
      Offset += Shift;
      bool IsThere = enterFirst(Part, Test);
      Offset -= IsThere ? 0 : Shift;
      return IsThere;
    });
  }

  std::string field(StringRef &Rest) {
    Rest = Rest.ltrim();
    StringRef Name = Rest.take_front(Rest.find_first_of("[.")).rtrim();
    Rest = Rest.drop_front(Name.size());
    if (Ty->isPointerType())
      dereference();
    Suffix += "_" + Name.str();
    auto IsNamed = [&](const FieldDecl &Field) {
      return !Name.empty() && Field.getName() == Name;
    };
    return enterFirst(Ty->getAsCXXRecordDecl(), IsNamed)
               ? ""
               : "there is no field '" + Name.str() + "'";
  }

  /// These containers begin with their elements, or with a pointer to them.
  void enterContainer() {
    const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
    if (!Class || !Class->isInStdNamespace() ||
        !llvm::is_contained({"array", "vector", "span"}, Class->getName()))
      return;
    auto HoldsData = [&](const FieldDecl &Field) {
      return !Field.isZeroSize(Ctx);
    };
    while (enterFirst(Class, HoldsData))
      Class = Ty->getAsCXXRecordDecl();
  }

  std::string subscript(StringRef &Rest) {
    if (!Rest.contains(']'))
      return "expected ']'";
    auto [Range, After] = Rest.split(']');
    auto [Low, High] = Range.split(':');
    Rest = After;
    uint32_t First = 0, Last = 0;
    if (Low.trim().getAsInteger(10, First) ||
        (Range.contains(':') ? High : Low).trim().getAsInteger(10, Last) ||
        Last < First)
      return "expected an index, or a range such as '0:2'";
    enterContainer();
    if (const ConstantArrayType *Array = Ctx.getAsConstantArrayType(Ty)) {
      if (Last >= Array->getZExtSize())
        return "the array has only " + std::to_string(Array->getZExtSize()) +
               " elements";
      Ty = Array->getElementType();
    } else if (Ty->isPointerType() &&
               !Ty->getPointeeType()->isIncompleteType()) {
      dereference();
    } else {
      return "only an array or a pointer has elements";
    }
    Offset += First * Ctx.getTypeSizeInChars(Ty).getQuantity();
    Found.Count = uint64_t{Last} - First + 1;
    Suffix += "_" + std::to_string(First);
    return "";
  }

  const FunctionDecl &F;
  const ASTContext &Ctx;
  Types &Lowered;
  /// What has been reached: a parameter's value, or an object at Offset.
  QualType Ty;
  bool IsInMemory = false;
  int64_t Offset = 0;
};

} // namespace

static bool overlap(const Input &A, const Input &B) {
  if (A.Parameter != B.Parameter || A.Path.size() != B.Path.size())
    return false;
  if (A.Path.empty())
    return true;
  auto End = [](const Input &In) {
    return In.Path.back().first +
           static_cast<int64_t>(In.Count * In.Path.back().second->Size);
  };
  return ArrayRef(A.Path).drop_back() == ArrayRef(B.Path).drop_back() &&
         A.Path.back().first < End(B) && B.Path.back().first < End(A);
}

/// Finds a parameter or, failing that, a field of the object.
static const ValueDecl *findRoot(StringRef Name, const FunctionDecl &F,
                                 ir::Location Loc, Diagnostics &Diags) {
  SmallVector<const ValueDecl *> Roots(F.parameters());
  if (hasObject(F))
    llvm::append_range(Roots, cast<CXXMethodDecl>(F).getParent()->fields());
  int64_t Index = 0;
  if (Name.empty()) {
    Diags.report(Diag::EmptySpec, Loc);
  } else if (!Name.getAsInteger(10, Index)) {
    size_t Count = F.param_empty() ? Roots.size() : F.param_size();
    if (Index >= 0 && static_cast<size_t>(Index) < Count)
      return Roots[Index];
    Diags.report(Diag::IndexOutOfRange, Loc, Name, describe(F));
  } else {
    for (const ValueDecl *Root : Roots)
      if (Root->getName() == Name)
        return Root;
    Diags.report(Diag::UnknownParameter, Loc, Name, describe(F));
  }
  return nullptr;
}

/// The items of the spec, or else one for each parameter or field.
static std::vector<std::string> itemsOf(const Request &R,
                                        const FunctionDecl &F) {
  std::vector<std::string> Items;
  if (R.Spec) {
    for (StringRef Item : llvm::split(*R.Spec, ','))
      Items.push_back(Item.trim().str());
    return Items;
  }
  SmallVector<const ValueDecl *> Roots(F.parameters());
  if (Roots.empty() && hasObject(F))
    llvm::append_range(Roots, cast<CXXMethodDecl>(F).getParent()->fields());
  for (auto [I, Root] : llvm::enumerate(Roots))
    Items.push_back(Root->getName().empty() ? std::to_string(I)
                                            : Root->getNameAsString());
  return Items;
}

/// `_0_2`, unless all parameters are selected.
static std::string subsetSuffix(const FunctionDecl &F,
                                const std::vector<bool> &Selected) {
  std::string Suffix;
  auto Parameters = llvm::drop_begin(Selected, hasObject(F));
  if (llvm::is_contained(Parameters, false))
    for (auto [I, IsSelected] : llvm::enumerate(Parameters))
      if (IsSelected)
        Suffix += "_" + std::to_string(I);
  return Suffix;
}

static std::string slotsFor(const std::vector<bool> &Selected) {
  std::string Slots;
  for (bool IsSelected : Selected)
    Slots += IsSelected ? '1' : '0';
  return Slots;
}

static Selection selectNumbers(const Request &R, const FunctionDecl &F,
                               Types &Lowered, Diagnostics &Diags) {
  ir::Location Loc = R.specLocation();
  Selection S{identifierFor(F),
              std::vector<bool>(F.param_size() + hasObject(F)), ""};
  std::vector<bool> Named = S.Selected;
  std::multimap<std::pair<unsigned, unsigned>, Input> InOrder;
  std::string Suffix;
  for (StringRef Item : itemsOf(R, F)) {
    StringRef Name = Item.take_front(Item.find_first_of("[.")).rtrim();
    const ValueDecl *Root = findRoot(Name, F, Loc, Diags);
    if (!Root)
      return S;
    InputReader Reader(F, Lowered);
    std::string Problem = Reader.read(*Root, Item.drop_front(Name.size()));
    if (Problem.empty() && R.Kind == Mode::Derivative &&
        (!InOrder.empty() || Reader.Found.Count > 1))
      Problem = "forward mode takes one number; name only one, or use "
                "clad::opts::vector_mode";
    if (!Problem.empty())
      Diags.report(Diag::BadInput, Loc, Item, Problem);
    else if (llvm::any_of(llvm::make_second_range(InOrder),
                          [&](auto &In) { return overlap(In, Reader.Found); }))
      Diags.report(Diag::RepeatedParameter, Loc, Item);
    if (Diags.hasErrors())
      return S;
    InOrder.insert({{Reader.Found.Parameter, Reader.Rank}, Reader.Found});
    Named[Reader.Found.Parameter] = true;
    Suffix = Reader.Suffix;
  }
  if (InOrder.empty())
    Diags.report(Diag::NoParameters, Loc, describe(F));
  llvm::append_range(S.Inputs, llvm::make_second_range(InOrder));

  if (R.Kind == Mode::Hessian) {
    S.Name += R.has(Request::DiagonalOnly) ? "_hessian_diagonal" : "_hessian";
    S.Name += subsetSuffix(F, Named);
    S.Slots = "1";
    return S;
  }
  S.Name +=
      "_d" + (R.order() > 1 ? std::to_string(R.order()) : "") + "arg" + Suffix;
  // A kernel has no result but what it writes.
  if (F.hasAttr<CUDAGlobalAttr>())
    for (auto [I, Param] : llvm::enumerate(F.parameters()))
      S.Selected[I] =
          Param->getType()->isPointerType() &&
          !Param->getType()->getPointeeType().isConstQualified() &&
          Lowered.value(Param->getType())->Element->contains(ir::Type::Real);
  S.Slots = slotsFor(S.Selected);
  return S;
}

static std::vector<Input> vectorInputs(const FunctionDecl &F,
                                       const std::vector<bool> &Selected,
                                       Types &Lowered) {
  std::vector<Input> Inputs;
  for (const ParmVarDecl *Param : F.parameters()) {
    if (!Selected[Param->getFunctionScopeIndex() + hasObject(F)])
      continue;
    InputReader Reader(F, Lowered);
    if (!Reader.read(*Param, "").empty() || Inputs.size() == MostVectorInputs)
      return {};
    Inputs.push_back(Reader.Found);
  }
  return Inputs;
}

/// Each pointer to numbers has a matrix, and the listed parameters that are not
/// named as outputs have columns.
static void arrangeJacobian(const Request &R, const FunctionDecl &F,
                            Selection &S, Diagnostics &Diags) {
  S.HasColumns = S.Selected;
  S.Slots.assign(S.Selected.size(), '0');
  // Without other outputs, those are what it may write by reference.
  bool HasBuffers = llvm::any_of(F.parameters(), [](const ParmVarDecl *Param) {
    return Param->getType()->isPointerType() ||
           Param->getName().starts_with("_clad_out_");
  });
  for (auto [Number, Param] : llvm::enumerate(F.parameters())) {
    size_t I = Number + hasObject(F);
    QualType Ty = Param->getType();
    bool IsOutput = Param->getName().starts_with("_clad_out_");
    bool IsBuffer = Ty->isPointerType() ||
                    (Ty->isReferenceType() &&
                     (IsOutput || (!HasBuffers &&
                                   !Ty->getPointeeType().isConstQualified())));
    QualType Element =
        IsBuffer ? Ty->getPointeeType() : Ty.getNonReferenceType();
    if (!Element->isArithmeticType() || !isScalar(Element)) {
      if (S.Selected[I] || IsOutput)
        Diags.report(Diag::BadInput, R.specLocation(), Param->getName(),
                     "a Jacobian takes numbers and pointers to numbers; list "
                     "those, or use clad::jacobian_vector_product");
      continue;
    }
    S.HasColumns[I] = S.Selected[I] && !IsOutput;
    if (IsBuffer) {
      S.Selected[I] = S.Selected[I] || !Element.isConstQualified();
      S.Slots[I] = S.Selected[I] ? '1' : '?';
    }
  }
  if (!llvm::is_contained(S.Slots, '1'))
    Diags.report(Diag::BadResult, R.specLocation(), describe(F),
                 "a Jacobian needs a pointer parameter for the outputs");
}

static Selection selectWhole(const Request &R, const FunctionDecl &F,
                             Types &Lowered, Diagnostics &Diags) {
  std::optional<std::vector<bool>> Selected = selectParameters(R, F, Diags);
  if (!Selected)
    return {};
  if (hasObject(F) && (R.Kind == Mode::Jacobian ||
                       (R.Kind == Mode::Vector && !F.param_empty())))
    Selected->front() = false;
  Selection S{"_grad", *Selected, slotsFor(*Selected)};
  switch (R.Kind) {
  case Mode::Vector:
    S.Name = "_dvec";
    S.Inputs = vectorInputs(F, S.Selected, Lowered);
    break;
  case Mode::Jacobian:
    S.Name = "_jac";
    arrangeJacobian(R, F, S, Diags);
    break;
  case Mode::Error:
    S.Slots += '1';
    break;
  case Mode::JacobianProduct:
    S.Name = "_jvp";
    break;
  case Mode::HessianProduct:
    S.Name = "_hvp";
    S.Slots += S.Slots + S.Slots;
    break;
  default:
    break;
  }
  S.Name = identifierFor(F) + S.Name + subsetSuffix(F, *Selected);
  return S;
}

std::optional<Selection> select(const Request &R, Types &Lowered,
                                Diagnostics &Diags) {
  const FunctionDecl *F = checkRequest(R, Diags);
  if (!F)
    return std::nullopt;
  Selection S = R.Kind == Mode::Derivative || R.Kind == Mode::Hessian
                    ? selectNumbers(R, *F, Lowered, Diags)
                    : selectWhole(R, *F, Lowered, Diags);
  if (Diags.hasErrors())
    return std::nullopt;
  return S;
}

} // namespace clad::frontend
