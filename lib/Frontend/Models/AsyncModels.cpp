//===- AsyncModels.cpp - Asynchronous copies to shared memory -------------===//
//
// A copy may complete at once, so each becomes a plain one. Waiting for a
// group's copies is then a barrier, and waiting for one's own is nothing.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Externals.h"
#include "Frontend/Models/Collectives.h"

#include "clang/AST/DeclTemplate.h"
#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {

static void require(ir::Builder &B, Value *Condition, const Twine &Otherwise) {
  if (!Condition->is(1))
    ir::Builder(B.createIf(B.invert(Condition))->Regions[0], B.Loc)
        .notify("clad::detail::give_up(" + literalOf(Otherwise.str()) + ")",
                {});
}

static Value *blockSize(ir::Builder &B) {
  using G = ir::Geometry;
  return B.mul(B.mul(B.geometry(G::BlockDimX), B.geometry(G::BlockDimY)),
               B.geometry(G::BlockDimZ));
}

namespace {

/// The bytes beyond \p Given, if that is not null, become zeros.
struct AsyncCopy {
  Value *To, *From, *Bytes, *Given = nullptr;
  /// This thread's place among those that share the work, if there are several.
  Value *Rank = nullptr, *Threads = nullptr;

  void emit(ir::Builder &B, const ir::Type *Element) const {
    const ir::Type *Word = B.module().intTy(32, false);
    if (Element && Element->isRecord() && !Element->IsUnion &&
        !Element->Fields.empty() &&
        llvm::all_of(Element->Fields, [&](const ir::Field &F) {
          return F.Ty == Element->Fields[0].Ty;
        }))
      return emit(B, Element->Fields[0].Ty->withoutArrays());
    if (!Element || (Bytes->isConstant() &&
                     (Element->Size == 1 ? Bytes->Int % 4 == 0 && !Threads
                                         : Bytes->Int % Element->Size != 0)))
      Element = Word;
    Value *Size =
        B.module().constant(Word, static_cast<int64_t>(Element->Size));
    auto Count = [&](Value *Total) {
      Total = B.convert(Total, Word);
      require(B,
              B.binary(Opcode::Eq, B.binary(Opcode::Rem, Total, Size),
                       B.constantLike(Size, 0)),
              "an asynchronous copy ends inside an element");
      return B.binary(Opcode::Div, Total, Size);
    };
    Value *All = Count(Bytes), *Copied = Given ? Count(Given) : All;
    auto One = [&](ir::Builder &At, Value *I) {
      ir::Op *If =
          At.createIf(Copied == All ? B.module().boolean(true)
                                    : At.binary(Opcode::Lt, I, Copied));
      ir::Builder Then(If->Regions[0], B.Loc), Else(If->Regions[1], B.Loc);
      Value *Target = Then.index(To, I, Element);
      Then.copy(Target, Then.index(From, I, Element), Element);
      Else.zero(Else.index(To, I, Element), Element);
    };
    constexpr int64_t MostUnrolled = 8;
    if (!Threads && All->isConstant() && All->Int <= MostUnrolled) {
      for (int64_t I = 0; I < All->Int; ++I)
        One(B, B.constantLike(All, I));
      return;
    }
    ir::Loop Each(*B.createFor(Threads ? Rank : B.constantLike(All, 0), All,
                               Threads ? Threads : B.constantLike(All, 1)));
    ir::Builder Inside(Each.body(), B.Loc);
    One(Inside, Each.variable());
  }
};

class AsyncCall {
public:
  AsyncCall(Program &P, Invocation &Call)
      : P(P), Call(Call), B(Call.B), Args(Call.Args) {}

  Modelled primitive(StringRef Name) {
    if (Name == "memcpy_async")
      AsyncCopy{Args[0], Args[1], Args[2], B.sub(Args[2], Args[3])}.emit(
          B, elementAt(0, 1));
    return Name == "memcpy_async" || Name == "commit" || Name == "wait_prior"
               ? done()
               : std::nullopt;
  }

  Modelled function(StringRef Name) {
    if (Name == "memcpy_async")
      return copy();
    if ((Name == "wait" || Name == "wait_prior") && Args.size() == 1)
      return waitForGroup();
    if (Name == "init" && Args.size() >= 2 &&
        isOfBlock(Call.argumentType(0)->getPointeeCXXRecordDecl(), "barrier")) {
      require(B,
              B.binary(Opcode::Eq, B.convert(Args[1], P.M.intTy(32, false)),
                       blockSize(B)),
              "a cuda::barrier is for a part of the block");
      return done();
    }
    if (Name != "make_pipeline")
      return Name == "pipeline_consumer_wait_prior" ? done() : std::nullopt;
    // More arguments give the threads different roles.
    Call.IsUnsupported =
        !Args.empty() &&
        (Args.size() != 2 || classAt(0)->getName() != "thread_block");
    return Args.empty() ? done() : barrier();
  }

  Modelled method(StringRef Name, const CXXRecordDecl &Class) {
    if (Class.getName() == "pipeline")
      return isOfBlock(&Class, "pipeline") &&
                     (Name == "producer_acquire" || Name == "consumer_wait")
                 ? barrier()
                 : done();
    if (!isOfBlock(&Class, "barrier") ||
        isa<CXXConstructorDecl, CXXDestructorDecl>(Call.Callee))
      return std::nullopt;
    Call.IsUnsupported = Name != "arrive_and_wait" && Name != "wait" &&
                         !(Name == "arrive" && Args[0]->is(1));
    return Name == "arrive" ? done() : barrier();
  }

private:
  static bool isOfBlock(const CXXRecordDecl *Class, StringRef Name) {
    // The value of cuda::thread_scope_block.
    constexpr int Block = 2;
    const auto *Instance =
        dyn_cast_or_null<ClassTemplateSpecializationDecl>(Class);
    return Instance && Class->getName() == Name &&
           Instance->getTemplateArgs()[0].getKind() ==
               TemplateArgument::Integral &&
           Instance->getTemplateArgs()[0].getAsIntegral() == Block;
  }
  const CXXRecordDecl *classAt(unsigned I) const {
    return Call.argumentType(I).getNonReferenceType()->getAsCXXRecordDecl();
  }

  const ir::Type *elementAt(unsigned To, unsigned From) {
    const ir::Type *Written = elementBehind(P, Call, To),
                   *Read = elementBehind(P, Call, From);
    return !Written || (Read && Read->contains(ir::Type::Real)) ? Read
                                                                : Written;
  }
  /// It may be an `aligned_size_t`.
  Value *sizeAt(unsigned I) {
    QualType Ty = Call.argumentType(I);
    const ir::Type *Size = P.M.intTy(64, false);
    if (classAt(I))
      return B.load(Args[I], Size);
    return B.convert(Ty->isReferenceType()
                         ? B.load(Args[I], P.Ty.value(Ty.getNonReferenceType()))
                         : Args[I],
                     Size);
  }

  Modelled done() {
    QualType Ty = Call.resultType();
    if (Call.Result)
      B.zero(Call.Result, P.Ty.memory(Ty));
    return isScalar(Ty) ? P.M.constant(P.Ty.value(Ty), 0) : nullptr;
  }
  Modelled barrier() {
    B.create(Opcode::Barrier);
    return done();
  }
  Modelled waitForGroup() {
    unsigned Size = tileSize(classAt(0));
    Call.IsUnsupported = !Size && classAt(0)->getName() != "thread_block";
    if (!Size || Size > WarpSize)
      return barrier();
    B.create(Opcode::WarpBarrier, Lanes(B, threadRank(B), Size).Mask);
    return done();
  }

  Modelled copy() {
    unsigned To = classAt(0) != nullptr,
             From = To + 1 + !Call.argumentType(To + 1)->isPointerType();
    Call.IsUnsupported = !Call.argumentType(To)->isPointerType() ||
                         !Call.argumentType(From)->isPointerType() ||
                         (To && !tileSize(classAt(0)) &&
                          classAt(0)->getName() != "thread_block");
    if (Call.IsUnsupported)
      return done();
    AsyncCopy Copy{Args[To], Args[From], sizeAt(From + 1)};
    // This form counts elements on both sides.
    if (From > To + 1)
      Copy.Bytes =
          B.mul(B.math("min", {Copy.Bytes, sizeAt(To + 1)}),
                B.constantLike(
                    Copy.Bytes,
                    static_cast<int64_t>(
                        P.Ty.value(Call.argumentType(To))->Element->Size)));
    if (To) {
      Copy.Rank = threadRank(B);
      unsigned Size = tileSize(classAt(0));
      Copy.Threads = Size ? B.constantLike(Copy.Rank, Size) : blockSize(B);
      if (Size)
        Copy.Rank = B.binary(Opcode::Rem, Copy.Rank, Copy.Threads);
    }
    Copy.emit(B, elementAt(To, From));
    return done();
  }

  Program &P;
  Invocation &Call;
  ir::Builder &B;
  ArrayRef<Value *> Args;
};

} // namespace

Modelled modelAsync(Program &P, Invocation &Call) {
  if (!P.isOnDevice())
    return std::nullopt;
  StringRef Name = baseName(Call.Callee);
  if (Name == "__cvta_generic_to_shared") {
    ir::Op *O = callInert(P, Call);
    O->Effects[0] = ir::Effect::None;
    O->Role = ir::Role::SharedAddress;
    O->IsPure = true;
    return O->result();
  }
  if (Name.consume_front("__pipeline_"))
    return AsyncCall(P, Call).primitive(Name);
  std::string Scope = namespaceOf(Call.Callee);
  if (Scope != "cuda" && (!StringRef(Scope).starts_with("cooperative_groups") ||
                          StringRef(Scope).contains("details")))
    return std::nullopt;
  const auto *Method = dyn_cast<CXXMethodDecl>(&Call.Callee);
  return Method ? AsyncCall(P, Call).method(Name, *Method->getParent())
                : AsyncCall(P, Call).function(Name);
}

bool lowerAsyncAssembly(ir::Builder &B, StringRef Text,
                        llvm::function_ref<Value *(unsigned)> Input) {
  static const llvm::Regex Wait(
      "^cp\\.async\\.(commit_group|wait_all|wait_group +%?[0-9]+) *;?$"),
      Copy(
          "^cp\\.async\\.c[ag]\\.shared(::cta)?\\.global(\\.L2::[0-9]+B)? "
          "+\\[%([0-9])\\], *\\[%([0-9])\\], *(%?[0-9]+)(, *(%?[0-9]+))? *;?$");
  SmallVector<StringRef> Parts;
  if (!Copy.match(Text.trim(), &Parts))
    return Wait.match(Text.trim());
  ir::Module &M = B.module();
  auto Operand = [&](StringRef Word, bool IsInput = false) {
    IsInput |= Word.consume_front("%");
    unsigned Number = 0;
    Word.getAsInteger(10, Number);
    return IsInput ? Input(Number) : M.constant(M.intTy(), Number);
  };
  const ir::Type *Long = M.intTy(64, false), *Pointer = M.pointerTo(M.voidTy());
  ir::Op *Generic = B.notify("(unsigned long)__cvta_shared_to_generic($0)",
                             B.convert(Operand(Parts[3], true), Long), Long);
  Generic->Role = ir::Role::SharedPointer;
  Generic->IsPure = true;
  Value *From = B.convert(Operand(Parts[4], true), Pointer);
  AsyncCopy{B.convert(Generic->result(), Pointer), From, Operand(Parts[5]),
            Parts[7].empty() ? nullptr : Operand(Parts[7])}
      .emit(B, nullptr);
  return true;
}

} // namespace clad::frontend
