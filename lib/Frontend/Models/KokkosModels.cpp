//===- KokkosModels.cpp - Kokkos at its interface -------------------------===//
//
// Views, subviews, mirrors and reducers are ordinary C++, down to the counting
// of references and the constructors that allocate. Those are modelled here.
// The patterns have stand-ins in clad/Libraries/Kokkos, and policies, spaces
// and the like run as they are.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Models/Kokkos.h"

#include "Frontend/Externals.h"
#include "Frontend/Models/Collectives.h"
#include "Frontend/Models/StandIns.h"
#include "IR/ParallelLoop.h"

#include "clang/Sema/Sema.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {

static constexpr const char *NoDerivative =
    "no derivative is known for it; apply it to Views that carry none, such as "
    "indices";

static const std::string Runtime = "::clad::detail::kokkos::";

static bool isNamed(const RecordDecl *Record, StringRef Name, StringRef Scope) {
  return Record && Record->getIdentifier() && Record->getName() == Name &&
         namespaceOf(*Record) == Scope;
}

bool isView(const CXXRecordDecl *Class) {
  return isNamed(Class, "View", "Kokkos");
}

bool isViewTracker(const RecordDecl &Record) {
  return isNamed(&Record, "SharedAllocationTracker", "Kokkos::Impl");
}

bool mapsElements(const CXXRecordDecl *Class) {
  // In later releases, the other two have a View as their base.
  return isView(Class) ||
         ((isNamed(Class, "DynRankView", "Kokkos") ||
           isNamed(Class, "OffsetView", "Kokkos::Experimental")) &&
          llvm::any_of(Class->fields(), [](const FieldDecl *Field) {
            const RecordDecl *Record = Field->getType()->getAsRecordDecl();
            return Record && isViewTracker(*Record);
          }));
}

static const CXXMethodDecl &methodOf(Program &P, const CXXRecordDecl &Class,
                                     StringRef Name) {
  if (const auto *Own =
          Class.lookup(&P.Ctx.Idents.get(Name)).find_first<CXXMethodDecl>())
    return *Own;
  return methodOf(P, *Class.bases_begin()->getType()->getAsCXXRecordDecl(),
                  Name);
}

static Value *bytesAllocated(Program &P, ir::Builder &B, Value *View,
                             const CXXRecordDecl &Class) {
  Invocation Span{methodOf(P, Class, "span"), B, View};
  QualType Element =
      methodOf(P, Class, "data").getReturnType()->getPointeeType();
  Value *Count = B.convert(P.call(Span), P.M.intTy(64, false));
  return B.mul(Count, B.constantLike(Count, static_cast<int64_t>(
                                                P.Ty.memory(Element)->Size)));
}

Value *bytesOfView(Program &P, ir::Builder &B, Value *View,
                   const CXXRecordDecl &Class, bool IsFlat) {
  const DeclContext *StandIns = findStandIns(P.Ctx, {"kokkos", "stand_ins"});
  QualType Parameter = P.Ctx.getLValueReferenceType(
      P.Ctx.getCanonicalTagType(&Class).withConst());
  Invocation Call{
      *findStandIn(P, *StandIns, IsFlat ? "flat_bytes_of" : "bytes_of",
                   P.Ctx.getFunctionType(P.Ctx.getSizeType(), Parameter, {}),
                   Class.getLocation()),
      B,
      nullptr,
      {View}};
  return P.call(Call);
}

void copyView(Program &P, ir::Builder &B, Value *To, Value *From, QualType Ty) {
  CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
  Sema &S = P.Host.sema();
  CXXConstructorDecl *Constructor =
      S.LookupCopyingConstructor(Class, Qualifiers::Const);
  S.MarkFunctionReferenced(Class->getLocation(), Constructor);
  Invocation Call{*Constructor, B, To, {From}};
  P.call(Call);
}

void forEachView(Program &P, ir::Builder &B, Value *Object, QualType Ty,
                 llvm::function_ref<void(Value *, QualType)> Visit) {
  const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
  if (!Class || Ty.isConstQualified() || Class->hasTrivialDestructor() ||
      Class->isUnion() || Class->getNumVBases() || Class->isLambda() ||
      !P.Ty.memory(Ty)->contains([](const ir::Type &Part) {
        return StringRef(Part.Spelling).ends_with("SharedAllocationTracker");
      }))
    return;
  if (isView(Class))
    return Visit(Object, Ty);
  for (const CXXBaseSpecifier &Base : Class->bases())
    forEachView(
        P, B,
        P.Ty.base(B, Object, *Class, *Base.getType()->getAsCXXRecordDecl()),
        Base.getType(), Visit);
  for (const FieldDecl *Field : Class->fields())
    if (Field->getType()->isRecordType())
      forEachView(P, B, P.Ty.field(B, Object, *Field), Field->getType(), Visit);
}

/// Whether \p Class is a ViewCtorProp that asks for memory, and brings none.
static bool asksForMemory(const CXXRecordDecl *Class) {
  if (!isNamed(Class, "ViewCtorProp", "Kokkos::Impl"))
    return false;
  return llvm::none_of(cast<ClassTemplateSpecializationDecl>(Class)
                           ->getTemplateArgs()[0]
                           .pack_elements(),
                       [](const TemplateArgument &Property) {
                         return Property.getAsType()->isPointerType();
                       });
}

static bool allocates(const CXXConstructorDecl &Constructor) {
  if (Constructor.param_empty())
    return false;
  QualType First = Constructor.getParamDecl(0)->getType().getNonReferenceType();
  const CXXRecordDecl *Class = First->getAsCXXRecordDecl();
  return asksForMemory(Class) || isNamed(Class, "basic_string", "std") ||
         isNamed(Class, "ViewAllocateWithoutInitializing", "Kokkos") ||
         (First->isArrayType() &&
          First->getArrayElementTypeNoTypeQual()->isCharType());
}

/// Kokkos makes the View elsewhere, so that the real one can become values.
static void allocateView(Program &P, Invocation &Call,
                         const CXXRecordDecl &Class) {
  ir::Builder &B = Call.B;
  const ir::Type *Ty = P.Ty.memory(P.Ctx.getCanonicalTagType(&Class));
  Invocation Elsewhere = Call;
  Elsewhere.Object = B.allocaOf(Ty, "made");
  callInert(P, Elsewhere);
  Value *Bytes = bytesAllocated(P, B, Elsewhere.Object, Class);
  B.forEachScalar(
      Ty, {Call.Object, Elsewhere.Object},
      [&](ir::Builder &At, const ir::Type *Cell, ArrayRef<Value *> Pair) {
        if (!Cell->isPointer())
          return (void)At.store(Pair[0], At.load(Pair[1], Cell->Canonical));
        ir::Op *Data = At.notify(Runtime + "adopt($0, $1)",
                                 {At.load(Pair[1], Bytes->Ty), Bytes}, Cell);
        Data->Role = ir::Role::Fresh;
        At.store(Pair[0], Data->result());
      });
}

static Value *bitsOfTracker(ir::Builder &B, Value *Tracker,
                            const ir::Type *Ty) {
  return B.load(B.field(Tracker, Ty, 0), Ty->Fields[0].Ty);
}

// The runtime ignores a record whose lowest bit is set, as Kokkos does.
static Modelled modelTracker(Program &P, Invocation &Call,
                             const CXXRecordDecl &Class) {
  ir::Builder &B = Call.B;
  const FunctionDecl &F = Call.Callee;
  StringRef Name = baseName(F);
  const ir::Type *Ty = P.Ty.memory(P.Ctx.getCanonicalTagType(&Class));
  auto BitsOf = [&](Value *Tracker) { return bitsOfTracker(B, Tracker, Ty); };
  auto Count = [&](ir::Role Change, Value *Bits) {
    if (!P.isOnDevice())
      B.notify(Runtime +
                   (Change == ir::Role::Retain ? "retain($0)" : "release($0)"),
               Bits)
          ->Role = Change;
  };
  // Such a question is put to a copy, which leaves the View's address unseen.
  if (Name.starts_with("get_") || Name == "use_count") {
    Invocation OfCopy = Call;
    OfCopy.Object = B.allocaOf(Ty, "tracker");
    B.copy(OfCopy.Object, Call.Object, Ty);
    return resultOf(callInert(P, OfCopy));
  }
  if (isa<CXXDestructorDecl>(F) || Name == "clear") {
    Count(ir::Role::Release, BitsOf(Call.Object));
    if (Name == "clear")
      B.store(B.field(Call.Object, Ty, 0), P.M.constant(Ty->Fields[0].Ty, 1));
    return nullptr;
  }
  // All that is left to count is a copy or an assignment.
  if (Call.Args.empty() || !Call.argumentType(0)->isLValueReferenceType())
    return std::nullopt;
  Value *Bits = BitsOf(Call.Args[0]);
  Value *IsCounted = Call.Args.size() > 1
                         ? Call.Args[1]
                         : P.M.boolean(Name != "assign_force_disable");
  Bits = B.select(IsCounted, Bits,
                  B.binary(Opcode::Or, Bits, B.constantLike(Bits, 1)));
  if (!IsCounted->is(0))
    Count(ir::Role::Retain, Bits);
  if (!isa<CXXConstructorDecl>(F))
    Count(ir::Role::Release, BitsOf(Call.Object));
  B.store(B.field(Call.Object, Ty, 0), Bits);
  return F.isOverloadedOperator() ? Call.Object : nullptr;
}

static Modelled modelAtomic(Program &P, Invocation &Call, StringRef Name) {
  using ir::AtomicKind;
  ir::Builder &B = Call.B;
  QualType Cell =
      Call.Args.empty() ? QualType() : Call.argumentType(0)->getPointeeType();
  // Those of desul end with an order and a scope.
  size_t Count = Call.Args.size();
  while (Count > 1 && Call.argumentType(Count - 1)->isRecordType())
    --Count;
  if (Cell.isNull() || !Cell->isArithmeticType() || !isScalar(Cell) ||
      Count > 2)
    return std::nullopt;
  const ir::Type *Ty = P.Ty.value(Cell);
  if (Name == "load")
    return B.load(Call.Args[0], Ty);
  Value *Operand = P.M.constant(Ty, 1);
  if (Count == 2) {
    QualType Given = Call.argumentType(1);
    Operand = B.convert(
        Given->isReferenceType()
            ? B.load(Call.Args[1], P.Ty.value(Given.getNonReferenceType()))
            : Call.Args[1],
        Ty);
  }
  if (Name == "store" || Name == "assign") {
    B.store(Call.Args[0], Operand);
    return nullptr;
  }
  bool GivesNew = Name.consume_back("_fetch");
  Name.consume_front("fetch_");
  Name = Name.starts_with("inc")   ? "add"
         : Name.starts_with("dec") ? "sub"
                                   : Name;
  std::optional<AtomicKind> Kind =
      llvm::StringSwitch<std::optional<AtomicKind>>(Name)
          .Case("add", AtomicKind::Add)
          .Case("sub", AtomicKind::Sub)
          .Case("min", AtomicKind::Min)
          .Case("max", AtomicKind::Max)
          .Default(std::nullopt);
  if (!Kind || (GivesNew && Kind > AtomicKind::Sub))
    return std::nullopt;
  ir::Op *O = B.create(Opcode::Atomic, {Call.Args[0], Operand}, Ty);
  O->setKind(*Kind);
  O->Spelling = "Kokkos::atomic_fetch_" + Name.str();
  if (Call.Callee.getReturnType()->isVoidType())
    return nullptr;
  return GivesNew
             ? B.binary(Kind == AtomicKind::Add ? Opcode::Add : Opcode::Sub,
                        O->result(), Operand)
             : O->result();
}

/// Calls the stand-in \p Name, which takes each argument by reference.
static Value *callPattern(Program &P, Invocation &Call, StringRef Name) {
  const DeclContext *StandIns = findStandIns(P.Ctx, {"kokkos", "stand_ins"});
  SmallVector<QualType> Types;
  ir::Values Addresses;
  if (Call.Object && !isa<CXXConstructorDecl>(Call.Callee)) {
    Types.push_back(P.Ctx.getLValueReferenceType(
        cast<CXXMethodDecl>(Call.Callee).getFunctionObjectParameterType()));
    Addresses.push_back(Call.Object);
  }
  for (auto [I, Argument] : llvm::enumerate(Call.Args)) {
    QualType Ty = Call.argumentType(I);
    // These only choose among overloads.
    if (Ty->isPointerType() && Call.Callee.getParamDecl(I)->hasDefaultArg())
      continue;
    Types.push_back(P.Ctx.getLValueReferenceType(Ty.getNonReferenceType()));
    Addresses.push_back(Argument);
    if (isScalar(Ty) && !Ty->isReferenceType()) {
      Addresses.back() = Call.B.allocaOf(P.Ty.memory(Ty));
      Call.B.store(Addresses.back(), Argument);
    }
  }
  if (const FunctionDecl *StandIn =
          StandIns ? findStandIn(P, *StandIns, Name,
                                 P.Ctx.getFunctionType(
                                     Call.Callee.getReturnType(), Types, {}),
                                 Call.Callee.getLocation())
                   : nullptr) {
    Invocation Instead{*StandIn, Call.B, nullptr, Addresses, Call.Result};
    return P.call(Instead);
  }
  const char *Reason =
      "a reduction into an array is supported over one index, and not over "
      "teams on a GPU; use a RangePolicy";
  if (Call.Object)
    Reason = "use a nested pattern or 'single'";
  if (Name == "deep_copy")
    Reason = "it is supported for numbers, and for Views of one rank; copy "
             "with a parallel_for";
  if (!StandIns)
    Reason = "the file was preprocessed without Kokkos's derivatives; include "
             "'clad/Differentiator/KokkosBuiltins.h'";
  return resultOf(callExternal(P, Call, Reason));
}

static Modelled modelRuntimeCall(Program &P, Invocation &Call,
                                 StringRef Scope) {
  if (Scope == "untraced")
    return resultOf(callInert(P, Call));
  if (Scope != "steps")
    return std::nullopt;
  if (baseName(Call.Callee) == "launch")
    return launchLoop(P, Call);
  if (baseName(Call.Callee) == "member")
    return makeTeamMember(P, Call);
  if (baseName(Call.Callee) == "shared")
    return sharedPartials(
        P.M, P.Ty.memory(Call.Callee.getReturnType().getNonReferenceType()));
  if (baseName(Call.Callee) == "existing_bytes") {
    ir::Values Operands = Call.Args;
    Operands[0] =
        bitsOfTracker(Call.B, Operands[0],
                      P.Ty.memory(Call.argumentType(0).getNonReferenceType()));
    ir::Op *Bytes = Call.B.inert(Runtime + "existing_bytes($0, $1, $2, $3)",
                                 Operands, P.Ty.value(Call.resultType()));
    Bytes->IsPure = true;
    return Bytes->result();
  }
  if (baseName(Call.Callee) == "identity") {
    ir::Op *Zero = Call.B.inert("0", {}, P.Ty.value(Call.resultType()));
    Zero->Role = ir::Role::Identity;
    Zero->IsPure = true;
    return Zero->result();
  }
  Call.B
      .inert(Runtime + "transfer($0, $1, $2)", Call.Args, nullptr,
             {ir::Effect::Write, ir::Effect::Read, ir::Effect::None})
      ->Role = ir::Role::Transfer;
  return nullptr;
}

static Modelled modelMethod(Program &P, Invocation &Call,
                            const CXXRecordDecl &Class) {
  static const llvm::Regex Inert(
      "^((MDRange|Range|Team)Policy(Internal)?|Serial|OpenMP|Threads|HPX|Cuda|"
      "(Host|Cuda.*)Space|Timer|ScopeGuard|SharedAllocationRecord|"
      "ViewAllocateWithoutInitializing)$");
  static const llvm::Regex Opaque("^(Random_.*|BinSort|Parallel.*)$");
  const auto *Constructor = dyn_cast<CXXConstructorDecl>(&Call.Callee);
  StringRef Name = baseName(Call.Callee);
  std::string Owner = identifierFor(Class);
  if (Constructor && mapsElements(&Class) && allocates(*Constructor)) {
    allocateView(P, Call, Class);
    return nullptr;
  }
  if (Constructor && Owner == "ViewRemap")
    return callPattern(P, Call, Owner);
  if (isViewTracker(Class))
    return modelTracker(P, Call, Class);
  if (Owner == "ScatterAccess" || Owner == "ScatterValue")
    return modelScatter(P, Call, Class);
  bool IsMember = Owner == "HostThreadTeamMember" || Owner == "CudaTeamMember";
  bool GivesScratch = Name == "team_shmem" || Name.ends_with("_scratch");
  if (IsMember && GivesScratch && Owner != "CudaTeamMember")
    return scratchOfMember(P, Call, Class);
  if (IsMember && !GivesScratch &&
      (Name.starts_with("team_") || Name == "vector_reduce"))
    return callPattern(P, Call, Name);
  if (Owner == "ScratchMemorySpace" && Name.starts_with("get_shmem") &&
      !P.isOnDevice())
    return takeScratch(P, Call);
  if (Owner == "in_place_shfl_op" && Call.Callee.isOverloadedOperator())
    return shuffleInPlace(P, Call, Class);
  if (Owner == "SharedAllocationRecord" && Name == "tracking_enabled")
    return P.M.boolean(true);
  // It loads the reals of a RandomAccess View as integers, on the device alone.
  if (Owner == "CudaLDGFetch" &&
      Call.Callee.getOverloadedOperator() == OO_Subscript &&
      isScalar(Call.resultType())) {
    ir::Builder &B = Call.B;
    const ir::Type *Ty = P.Ty.value(Call.resultType());
    Value *Index = B.load(
        Call.Args[0], P.Ty.value(Call.argumentType(0).getNonReferenceType()));
    return B.load(
        B.index(B.load(Call.Object, P.M.pointerTo(Ty, true)), Index, Ty), Ty);
  }
  if (Owner == "verify_space")
    return nullptr;
  if (Inert.match(Owner) || asksForMemory(&Class))
    return resultOf(callInert(P, Call));
  if (Opaque.match(Owner))
    return resultOf(callExternal(P, Call, NoDerivative));
  return std::nullopt;
}

/// Whether it is a TeamThreadMDRange or the like, which Kokkos makes of nested
/// ranges.
static bool isNestedBox(QualType Policy) {
  const CXXRecordDecl *Class =
      Policy.getNonReferenceType()->getAsCXXRecordDecl();
  return Class && Class->getName().ends_with("MDRange");
}

Modelled modelKokkos(Program &P, Invocation &Call) {
  static const llvm::Regex Inert(
      "^(fence|abort|printf|view_alloc|with_properties_if_unset|require|"
      "partition_space|throw_runtime_exception|(is_)?(initi|fin)alized?)$");
  static const llvm::Regex Opaque(
      "^(atomic_.*|sort.*|fill_random|kokkos_(malloc|realloc|free)|.*_fence)$");
  const FunctionDecl &F = Call.Callee;
  std::string Path = namespaceOf(F);
  StringRef Scope = Path, Name = baseName(F);
  if (Scope.consume_front("clad::detail::kokkos::"))
    return modelRuntimeCall(P, Call, Scope);
  if (Scope == "desul" && Name.starts_with("atomic_") && !isa<CXXMethodDecl>(F))
    return modelAtomic(P, Call, Name.split('_').second);
  if (Scope.split("::").first != "Kokkos")
    return std::nullopt;
  if (Scope.starts_with("Kokkos::Profiling") ||
      Scope.starts_with("Kokkos::Tools"))
    return resultOf(callInert(P, Call));
  if (const auto *Method = dyn_cast<CXXMethodDecl>(&F))
    return modelMethod(P, Call, *Method->getParent());

  if (Scope == "Kokkos" &&
      llvm::is_contained({"parallel_for", "parallel_reduce", "parallel_scan",
                          "deep_copy", "single"},
                         Name) &&
      !isNestedBox(Call.argumentType(0)))
    return callPattern(P, Call, Name);
  if (Name.starts_with("atomic_"))
    if (Modelled Result = modelAtomic(P, Call, Name.split('_').second))
      return Result;
  // These checks differ between the passes over a CUDA file.
  if ((Name.starts_with("runtime_check_") ||
       Name.starts_with("view_verify_")) &&
      F.getReturnType()->isVoidType())
    return nullptr;
  // The other overloads take a team.
  bool IsScratchSize =
      (Name == "PerTeam" || Name == "PerThread") &&
      Call.argumentType(0).getNonReferenceType()->isIntegerType();
  if (Inert.match(Name) || IsScratchSize)
    return resultOf(callInert(P, Call));
  if (Opaque.match(Name))
    return resultOf(callExternal(
        P, Call,
        Name.starts_with("atomic_")
            ? "of the atomics, only additions and subtractions of numbers have "
              "derivatives; use a reduction"
            : NoDerivative));
  return std::nullopt;
}

} // namespace clad::frontend
