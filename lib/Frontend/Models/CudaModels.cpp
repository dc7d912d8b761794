//===- CudaModels.cpp - Built-in variables, atomics and collectives -------===//

#include "Frontend/Models/StandIns.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {

/// The x of the built-in variable whose class is \p Class.
static std::optional<ir::Geometry> geometryOf(const CXXRecordDecl *Class) {
  if (!Class || !Class->getIdentifier())
    return std::nullopt;
  return llvm::StringSwitch<std::optional<ir::Geometry>>(Class->getName())
      .Case("__cuda_builtin_threadIdx_t", ir::Geometry::ThreadX)
      .Case("__cuda_builtin_blockIdx_t", ir::Geometry::BlockX)
      .Case("__cuda_builtin_blockDim_t", ir::Geometry::BlockDimX)
      .Case("__cuda_builtin_gridDim_t", ir::Geometry::GridDimX)
      .Default(std::nullopt);
}

bool isGeometryVariable(const VarDecl &Var) {
  return geometryOf(Var.getType()->getAsCXXRecordDecl()).has_value();
}

static std::optional<ir::BarrierKind> barrierKind(StringRef Name) {
  return llvm::StringSwitch<std::optional<ir::BarrierKind>>(Name)
      .Case("__syncthreads", ir::BarrierKind::Plain)
      .Case("__syncthreads_count", ir::BarrierKind::Count)
      .Case("__syncthreads_and", ir::BarrierKind::And)
      .Case("__syncthreads_or", ir::BarrierKind::Or)
      .Default(std::nullopt);
}

/// Whether \p Name is one of the barriers that only a part of a block, or a
/// cluster of blocks, may take part in.
static bool isNamedBarrier(StringRef Name) {
  return Name.starts_with("__barrier_sync") ||
         Name.starts_with("__nvvm_barrier") ||
         Name.starts_with("__nvvm_bar_sync") ||
         Name.starts_with("__cluster_barrier");
}

bool isBarrier(const FunctionDecl &F) {
  StringRef Name = baseName(F);
  return barrierKind(Name) || Name == "__syncwarp" || isNamedBarrier(Name);
}

bool isOpaqueIntrinsic(const FunctionDecl &F) {
  static const llvm::Regex Names(
      "^(__threadfence(_block|_system)?|clock(64)?|__nanosleep|__trap|__brkpt|"
      "__assert_fail|__is(Global|Shared|Constant|Local)|"
      "(tex|surf)(1D|2D|3D|Cubemap).*)$");
  return isPureIntrinsic(F) ||
         (isLibraryFunction(F) && namespaceOf(F).empty() &&
          Names.match(baseName(F)));
}

static Modelled modelAtomic(Invocation &Call, StringRef Name) {
  StringRef Operation = Name;
  if (!Operation.consume_front("atomic") || Call.Args.size() < 2 ||
      !isScalar(Call.resultType()))
    return std::nullopt;
  using Kind = ir::AtomicKind;
  auto Which =
      llvm::StringSwitch<std::optional<Kind>>(Operation.split('_').first)
          .Case("Add", Kind::Add)
          .Case("Sub", Kind::Sub)
          .Case("Min", Kind::Min)
          .Case("Max", Kind::Max)
          .Case("Exch", Kind::Exch)
          .Case("CAS", Kind::Cas)
          .Cases({"And", "Or", "Xor", "Inc", "Dec"}, Kind::Other)
          .Default(std::nullopt);
  if (!Which)
    return std::nullopt;
  ir::Op *O = Call.B.create(Opcode::Atomic, Call.Args, Call.Args[1]->Ty);
  O->setKind(*Which);
  O->Spelling = Name;
  return O->result();
}

/// The sums of `cuda::atomic` and `cuda::atomic_ref` end in these. Integers
/// keep the library's code, as they may be flags whose memory order matters.
static Modelled modelLibraryAtomic(Program &P, Invocation &Call) {
  StringRef Name = baseName(Call.Callee);
  bool Subtracts = Name.consume_front("__atomic_fetch_sub_");
  if ((!Subtracts && !Name.consume_front("__atomic_fetch_add_")) ||
      (Name != "cuda" && Name != "host") || Call.Args.size() < 2 ||
      !Call.resultType()->isRealFloatingType() ||
      Call.argumentType(1)->isReferenceType())
    return std::nullopt;
  ir::Builder &B = Call.B;
  const ir::Type *Ty = P.Ty.value(Call.resultType());
  Value *Term = B.convert(Call.Args[1], Ty);
  ir::Op *O = B.create(
      Opcode::Atomic,
      {Call.Args[0], Subtracts ? B.unary(Opcode::Neg, Term) : Term}, Ty);
  O->setKind(ir::AtomicKind::Add);
  const RecordDecl *Scope =
      Call.argumentType(Call.Args.size() - 1)->getAsRecordDecl();
  O->Spelling = Scope && Scope->getName().contains("system")
                    ? "atomicAdd_system"
                    : "atomicAdd";
  return O->result();
}

static Modelled modelBarrier(Program &P, Invocation &Call, StringRef Name) {
  ir::Builder &B = Call.B;
  if (Name == "__syncwarp") {
    B.create(Opcode::WarpBarrier, Call.Args);
    return nullptr;
  }
  std::optional<ir::BarrierKind> Kind = barrierKind(Name);
  if (Name == "__barrier_sync" && Call.Args[0]->is(0))
    Kind = ir::BarrierKind::Plain;
  if (!Kind) {
    Call.IsUnsupported = isNamedBarrier(Name);
    return Call.IsUnsupported ? Modelled(nullptr) : std::nullopt;
  }
  if (Kind == ir::BarrierKind::Plain) {
    B.create(Opcode::Barrier);
    return nullptr;
  }
  ir::Op *O =
      B.create(Opcode::Barrier, B.convert(Call.Args[0], P.M.boolTy()),
               Kind == ir::BarrierKind::Count ? P.M.intTy() : P.M.boolTy());
  O->setKind(*Kind);
  return B.convert(O->result(), P.M.intTy());
}

std::optional<ir::ShuffleKind> shuffleKind(StringRef Name) {
  return llvm::StringSwitch<std::optional<ir::ShuffleKind>>(Name)
      .Case("shfl", ir::ShuffleKind::Index)
      .Case("shfl_up", ir::ShuffleKind::Up)
      .Case("shfl_down", ir::ShuffleKind::Down)
      .Case("shfl_xor", ir::ShuffleKind::Xor)
      .Default(std::nullopt);
}

Value *shuffle(ir::Builder &B, ir::ShuffleKind Kind, Value *Mask, Value *V,
               Value *Lane, Value *Width) {
  const ir::Type *Int = B.module().intTy();
  // The hardware moves whole words.
  Value *Word = V;
  if (V->Ty->Size < 4)
    Word = B.convert(V, V->Ty->isReal() ? B.module().realTy(32) : Int);
  ir::Op *O = B.create(
      Opcode::Shuffle,
      {Mask, Word, B.convert(Lane, Int), B.convert(Width, Int)}, Word->Ty);
  O->setKind(Kind);
  return Word == V ? O->result() : B.convert(O->result(), V->Ty);
}

Value *vote(ir::Builder &B, ir::VoteKind Kind, Value *Mask, Value *V) {
  ir::Module &M = B.module();
  if (Kind != ir::VoteKind::Match)
    V = B.convert(V, M.boolTy());
  bool IsBool = Kind == ir::VoteKind::All || Kind == ir::VoteKind::Any;
  ir::Op *O = B.create(Opcode::Vote, {Mask, V},
                       IsBool ? M.boolTy() : M.intTy(32, false));
  O->setKind(Kind);
  return O->result();
}

static Modelled modelWarp(Program &P, Invocation &Call, StringRef Name) {
  ir::Builder &B = Call.B;
  ArrayRef<Value *> Args = Call.Args;
  if (Name == "__activemask")
    return vote(B, ir::VoteKind::Active, P.M.constant(P.M.intTy(32, false), -1),
                P.M.boolean(true));
  if (!Name.consume_back("_sync") || !isScalar(Call.resultType()))
    return std::nullopt;
  if (std::optional<ir::ShuffleKind> Shuffle = shuffleKind(Name.ltrim('_')))
    return shuffle(B, *Shuffle, Args[0], Args[1], Args[2], Args[3]);
  auto Vote = llvm::StringSwitch<std::optional<ir::VoteKind>>(Name)
                  .Case("__all", ir::VoteKind::All)
                  .Case("__any", ir::VoteKind::Any)
                  .Case("__ballot", ir::VoteKind::Ballot)
                  .Case("__match_any", ir::VoteKind::Match)
                  .Default(std::nullopt);
  const ir::Type *Ty = P.Ty.value(Call.resultType());
  if (Vote)
    return B.convert(vote(B, *Vote, Args[0], Args[1]), Ty);
  if (Name == "__uni") {
    Value *All = vote(B, ir::VoteKind::All, Args[0], Args[1]);
    Value *Any = vote(B, ir::VoteKind::Any, Args[0], Args[1]);
    return B.convert(B.binary(Opcode::Or, All, B.invert(Any)), Ty);
  }
  if (Name == "__match_all") {
    Value *Same = vote(B, ir::VoteKind::Match, Args[0], Args[1]);
    Value *Here = vote(B, ir::VoteKind::Ballot, Args[0], P.M.boolean(true));
    Value *All = B.binary(Opcode::Eq, Same, Here);
    B.store(Args[2], B.convert(All, P.M.intTy()));
    return B.select(All, Args[0], B.constantLike(Args[0], 0));
  }
  if (!Name.starts_with("__reduce_"))
    return std::nullopt;
  // Of integers. An External runs once and in place, as a collective must.
  ir::Op *O = B.external((Name + "_sync($0, $1)").str(), Args, Ty);
  O->Spelling = describe(Call.Callee);
  O->Reason = "it reduces integers";
  return O->result();
}

static Modelled modelCachedAccess(Program &P, Invocation &Call,
                                  StringRef Name) {
  bool IsLoad = llvm::is_contained(
      {"__ldg", "__ldca", "__ldcg", "__ldcs", "__ldlu", "__ldcv"}, Name);
  bool IsStore =
      llvm::is_contained({"__stwb", "__stcg", "__stcs", "__stwt"}, Name);
  if (!IsLoad && !IsStore)
    return std::nullopt;
  ir::Builder &B = Call.B;
  const ir::Type *Ty = P.Ty.memory(Call.argumentType(0)->getPointeeType());
  if (IsStore && Ty->isScalar())
    B.store(Call.Args[0], Call.Args[1]);
  else if (IsStore)
    B.copy(Call.Args[0], Call.Args[1], Ty);
  if (IsStore)
    return nullptr;

  auto Load = [&](ir::Builder &At, Value *From, const ir::Type *Part) {
    Value *V = At.load(From, Part->Canonical);
    V->Def->IsCached = Name == "__ldg";
    // These two must see what other blocks have written.
    V->Def->IsVolatile = Name == "__ldcv" || Name == "__ldcg";
    return V;
  };
  if (Ty->isScalar())
    return Load(B, Call.Args[0], Ty);
  B.forEachScalar(
      Ty, {Call.Result, Call.Args[0]},
      [&](ir::Builder &At, const ir::Type *Part, ArrayRef<Value *> Addresses) {
        At.store(Addresses[0], Load(At, Addresses[1], Part));
      });
  return nullptr;
}

Modelled modelCuda(Program &P, Invocation &Call) {
  if (!P.Ctx.getLangOpts().CUDA)
    return std::nullopt;
  if (const DeclContext *Tiles = namespaceOf(Call.Callee) == "nvcuda::wmma"
                                     ? findStandIns(P.Ctx, {"tiles"})
                                     : nullptr)
    return Call.Object ? std::nullopt
                       : callStandIn(P, Call, *Tiles, baseName(Call.Callee));
  if (std::string Scope = namespaceOf(Call.Callee); !Scope.empty())
    return Scope == "cuda::std" && P.isOnDevice() ? modelLibraryAtomic(P, Call)
                                                  : std::nullopt;
  StringRef Name = baseName(Call.Callee);
  if (const auto *Method = dyn_cast<CXXMethodDecl>(&Call.Callee)) {
    std::optional<ir::Geometry> X = geometryOf(Method->getParent());
    if (!X || !Name.consume_front("__fetch_builtin_"))
      return std::nullopt;
    return Call.B.geometry(
        static_cast<ir::Geometry>(static_cast<int>(*X) + Name[0] - 'x'));
  }
  if (const DeclContext *Fetches =
          Name.starts_with("tex") ? findStandIns(P.Ctx, {"textures"}) : nullptr)
    return callStandIn(P, Call, *Fetches, Name);
  if (Modelled Result = modelAtomic(Call, Name))
    return Result;
  for (auto *Model : {modelBarrier, modelWarp, modelCachedAccess})
    if (Modelled Result = Model(P, Call, Name))
      return Result;
  return std::nullopt;
}

} // namespace clad::frontend
