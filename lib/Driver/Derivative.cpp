//===- Derivative.cpp - From the IR of a function to any of its derivatives ==//
//
// Every mode is made of forward and reverse mode. Second derivatives are the
// gradient of a tangent, which has the same numbers as the tangent of a
// gradient. In this order the reverse passes come last, so all that they do for
// a kernel's updates and storage is done for its Hessian too.
//
//===----------------------------------------------------------------------===//

#include "Driver/Derivative.h"

#include "Canonicalize/Passes.h"
#include "Differentiator/Forward.h"
#include "Differentiator/InKernel.h"
#include "Differentiator/Rounding.h"
#include "Differentiator/Shadows.h"
#include "Driver/Output.h"
#include "Driver/Pipeline.h"
#include "Host/PlainTangent.h"
#include "IR/ParallelLoop.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/thread.h"

namespace clad {
using namespace ir;

const Type *hessianType(Function &Primal) {
  Values Results = Primal.Body->yield()->operands();
  return !Results.empty() && Results[0]->Ty->isReal()
             ? Results[0]->Ty
             : Primal.module().realTy();
}

static void eraseParameter(Function &F, Value *Param, Value *Replacement) {
  unsigned Position = Param->position();
  F.Body->Args.erase(F.Body->Args.begin() + Position);
  F.Params.erase(F.Params.begin() + Position);
  Param->Name.clear();
  Param->replaceWith(Replacement);
}

/// The analysis lets a pointer that opaque code has seen lead to that code's
/// memory too. A write to a local or a block through one does not count.
static bool changesCallersMemory(Function &F) {
  PointsTo Mem(F);
  return F.any([&](Op &O) {
    if (O.Role == Role::Rule || O.Role == Role::Parallel)
      return true;
    if (O.is(Opcode::Load) || (!isAccess(O) && !O.is(Opcode::Free)))
      return O.Role == Role::Link;
    Value *Cell = O.operand(0);
    return Mem.allTargets(Cell, [](auto &At) { return At.isOutside(); }) ||
           !Mem.allTargets(
               Cell, [](auto &At) { return !At.isOutside() || !At.Root; });
  });
}

static bool isFirstOrder(const DerivativeRequest &Request) {
  return Request.Order == 1 && Request.Kind != Mode::Hessian &&
         Request.Kind != Mode::HessianProduct;
}

namespace {

class Deriver : PassRunner {
public:
  Deriver(const DerivativeRequest &Asked, const Options &Opts,
          Diagnostics &Diags)
      : PassRunner(Opts, Diags), Request(Asked),
        F(preparePrimal(*Asked.Primal, Opts, Diags)), M(F.module()) {
    Request.Primal = &F;
  }

  std::optional<GradientSource> derive() {
    F.UsesDevice = !F.isOnDevice() && usesDevice(F);
    if (!needsHostCode(Request) && !F.isOnDevice() && !F.UsesDevice)
      return GradientSource();
    if (Request.Kind == Mode::Gradient ||
        (Request.Kind == Mode::Vector &&
         (Request.Inputs.empty() || F.UsesDevice || F.IsKernel)))
      return reverse();
    refuseUnsupported();
    Selected = Request.Selected;
    Selected.resize(F.Params.size());
    for (const Input &In : Request.Inputs)
      Selected[In.Parameter] = true;
    prepareTangent(F, *this);
    if (Diags.hasErrors())
      return std::nullopt;
    if ((Request.Kind == Mode::Derivative || Request.Kind == Mode::Vector) &&
        !F.isOnDevice() && !F.UsesDevice)
      run(Pass::DisownEscapingBlocks, F);
    switch (Request.Kind) {
    case Mode::Derivative:
      return derivative();
    case Mode::Vector:
      return vector();
    case Mode::Hessian:
      return hessian();
    case Mode::HessianProduct:
      return hessianProduct();
    case Mode::Error:
      markRoundings(F, Request.Selected);
      Request.Selected.push_back(true);
      return reverse();
    case Mode::Jacobian:
      logWrites();
      [[fallthrough]];
    default:
      F.Body->yield()->setOperands(forward({Request.Selected}));
      return finish();
    }
  }

  Function &function() const { return F; }

private:
  void refuseUnsupported() {
    if ((Request.Kind == Mode::Jacobian || Request.Kind == Mode::Error) &&
        hasParallelLoops(F))
      return Diags.report(
          Diag::UnsupportedMode, F.Loc, "a function with parallel loops",
          "use clad::gradient or clad::jacobian_vector_product");
    bool IsFirstOrder = isFirstOrder(Request);
    bool IsProduct = Request.Kind == Mode::JacobianProduct ||
                     Request.Kind == Mode::HessianProduct ||
                     (Request.Kind == Mode::Derivative && IsFirstOrder);
    bool IsByNumbers = Request.Kind == Mode::Hessian && F.UsesDevice &&
                       llvm::none_of(Request.Inputs, [&](const Input &In) {
                         return F.Body->Args[In.Parameter]->Ty->isPointer();
                       });
    if (!IsFirstOrder && F.UsesDevice && Request.HostCodeMayDiffer)
      return Diags.report(Diag::UnsupportedMode, F.Loc,
                          "a program whose host code may test __CUDA_ARCH__",
                          "take differences of clad::gradient");
    if (IsProduct || IsByNumbers ||
        (Request.Kind == Mode::Jacobian && F.UsesDevice) ||
        !(F.IsKernel || F.UsesDevice))
      return;
    const char *Advice =
        IsFirstOrder ? "use clad::gradient or clad::jacobian_vector_product"
                     : "use clad::hessian_vector_product";
    Diags.report(Diag::UnsupportedMode, F.Loc,
                 F.IsKernel ? "a kernel" : "a function that uses the GPU",
                 Advice);
  }

  Values forward(Direction Along) {
    Along.Level = Levels++;
    Along.PassesMessages =
        Request.Kind == Mode::JacobianProduct ||
        (Request.Kind == Mode::Derivative && Request.Order == 1);
    Along.Selected.resize(F.Params.size());
    std::vector<bool> Varied = Along.Selected;
    if (Along.Unit)
      Varied[Along.Unit->position()] = true;
    if (F.IsInKernel && Along.Level == 0 && !Request.IsNested)
      detachUnlistedInputs(F, Varied);
    Selected = Varied;
    if (Along.Level == 0 && run(Pass::CheckWarmStarts, F))
      run(Pass::CleanUp, F);
    if (F.UsesDevice && !isFirstOrder(Request))
      return pushPlainTangents(F, std::move(Along), *this);
    if (F.UsesDevice) {
      GradientRequest Program = Request;
      Program.Selected = Varied;
      Program.IsForward = true;
      Kernels = generateKernels(Program, Opts, Diags);
      if (!needsHostCode(Request))
        return {};
    }
    return Diags.hasErrors() ? Values() : pushTangents(F, Along, Launch, Diags);
  }

  /// The tangent of the result along \p Step, a parameter that is then gone.
  Values forwardBy(Value *Step, std::vector<bool> Listed = {}) {
    Values Tangents = forward({std::move(Listed), Step});
    eraseParameter(F, Step, M.constant(Step->Ty, 0));
    return Tangents;
  }

  /// An integer, since a real would lose its tangent on the way to one.
  Values addSteps(unsigned Count) {
    Values Steps;
    while (Steps.size() < Count)
      Steps.push_back(F.addParam(M.intTy(), "step"));
    return Steps;
  }

  std::optional<GradientSource> finish() {
    if (Diags.hasErrors())
      return std::nullopt;
    if (Request.IsNested) {
      run(Pass::DropRules, F);
      return GradientSource();
    }
    if (Request.Side != CompilerPass::HostAfterDevice)
      Kernels.Dumped = Kernels.Readable;
    if (F.UsesDevice && !needsHostCode(Request))
      return Kernels;
    std::optional<GradientSource> Own = writeTangent(Request, *this);
    if (!Own)
      return std::nullopt;
    Kernels.append(*Own);
    return Kernels;
  }

  std::optional<GradientSource> reverse() {
    check("tangents", F);
    if (Diags.hasErrors())
      return std::nullopt;
    if (!Request.IsNested)
      return generateGradient(Request, Opts, Diags);
    Selected = Request.Selected;
    AdjointOnly = Request.AdjointOnly;
    reverseForNesting(F, *this);
    return GradientSource();
  }

  std::optional<GradientSource> derivative() {
    Value *Result = Request.ReturnsRecord ? F.Body->Args.back() : nullptr;
    Values Steps = addSteps(Request.Order);
    perturbInputs(
        F, Request.Inputs, Steps,
        [](Builder &B, llvm::ArrayRef<Value *> Own, Value *, const Type *Ty) {
          Value *Sum = B.module().constant(Ty, 0);
          for (Value *Step : Own)
            Sum = B.add(Sum, B.convert(Step, Ty));
          return Sum;
        },
        Diags);
    for (Value *Step : Steps) {
      run(Pass::CleanUp, F);
      std::vector<bool> Selected = Request.Selected;
      Selected.resize(F.Params.size());
      if (Result)
        Selected[Result->position()] = true;
      F.Body->yield()->setOperands(forwardBy(Step, Selected));
      if (Diags.hasErrors())
        return std::nullopt;
      if (Result) {
        // The tangent is now the result, and the record itself a local.
        eraseParameter(
            F, Result,
            Builder(F.Body->front()).allocaOf(Result->Ty->Element, "value"));
        Result = F.Body->Args.back();
        F.Params.back() = {};
      }
    }
    return finish();
  }

  /// Each input gets tangents of its own, and all share the primal's work.
  std::optional<GradientSource> vector() {
    Values Sums;
    for (const Input &In : Request.Inputs) {
      Value *Param = F.Body->Args[In.Parameter];
      Sums.push_back(
          F.addParam(adjointParameterType(M, Param), adjointName(Param->Name)));
    }
    Values Steps = addSteps(Sums.size());
    perturbInputs(
        F, Request.Inputs, Steps,
        [](Builder &B, llvm::ArrayRef<Value *> Own, Value *Number,
           const Type *Ty) { return B.convert(Own[Number->Int], Ty); },
        Diags);
    run(Pass::CleanUp, F);
    Values Slopes;
    for (Value *Step : Steps)
      Slopes.append(forwardBy(Step));
    Builder End(F.Body, F.Loc);
    for (auto [Sum, Slope] : llvm::zip(Sums, Slopes))
      End.create(Opcode::Accumulate,
                 {Sum, End.convert(Slope, Sum->Ty->Element->Canonical)})
          ->setKind(F.IsInKernel ? Sharing::Unknown : Sharing::Owned);
    return finish();
  }

  /// A row is the gradient of the derivative by one input. It is taken by
  /// arrays of zeros that are added to the inputs, so it needs no adjoint of
  /// the caller's memory.
  std::optional<GradientSource> hessian() {
    // Every row starts from the same memory.
    Request.AdjointOnly = F.UsesDevice || changesCallersMemory(F);
    const Type *Long = M.intTy(64);
    Value *Row = F.addParam(Long, "row");
    Value *Reals = F.addParam(M.pointerTo(hessianType(F), true), "reals");
    Value *Integers = F.addParam(M.pointerTo(Long, true), "integers");
    Value *Step = addSteps(1).front();
    perturbInputs(
        F, Request.Inputs, {Row, Step, Reals, Integers},
        [](Builder &B, llvm::ArrayRef<Value *> Own, Value *Number,
           const Type *Ty) {
          Value *Zeros = Own[Ty->isReal() ? 2 : 3];
          const Type *Element = Zeros->Ty->Element;
          Value *Across = B.load(B.index(Zeros, Number, Element), Element);
          Value *IsRow = B.binary(Opcode::Eq, Number, Own[0]);
          Value *Along = B.select(IsRow, Own[1], B.constantLike(Own[1], 0));
          return B.add(B.convert(Across, Ty), B.convert(Along, Ty));
        },
        Diags);
    run(Pass::CleanUp, F);
    F.Body->yield()->setOperands(forwardBy(Step));
    Request.Selected.assign(F.Params.size() - 2, false);
    Request.Selected.resize(F.Params.size(), true);
    return reverse();
  }

  // The adjoints of the tangents are those of an ordinary gradient, and the
  // adjoints of the values are the products.
  std::optional<GradientSource> hessianProduct() {
    size_t Parameters = F.Params.size();
    F.Body->yield()->setOperands(forward({Request.Selected}));
    for (Parameter &Tangent : llvm::drop_begin(F.Params, Parameters))
      Tangent = {};
    Request.Selected.resize(F.Params.size(), true);
    if (F.IsKernel && !Launch.ScratchAdjoints.empty()) {
      auto [Variable, Place] = Launch.ScratchAdjoints.front();
      Diags.report(Diag::NoShadow, F.Loc,
                   Variable ? Variable->Name : F.Body->Args[Place.first]->Name,
                   "a Hessian needs it to be a parameter, and listed");
    }
    if (F.IsKernel)
      adoptSharedTangents(F, [&](Builder &B) {
        Op *Half = B.inert("launch.shared_offset / 2", {}, M.intTy(32, false));
        Half->IsPure = true;
        return Half->result();
      });
    return reverse();
  }

  /// A Jacobian runs the function once for each input. Its runtime puts the
  /// listed buffers back in between, and must be told of any other write.
  void logWrites() {
    Value *Log = F.addParam(M.pointerTo(M.voidTy()), "log");
    auto Logs = passEverywhere(F, Log);
    PointsTo Mem(F);
    ObjectSet Outside, Unlisted;
    for (unsigned Id = 0; Id < Mem.size(); ++Id) {
      const MemoryObject &Object = Mem[Id];
      if (!Object.isOutside() || Object.Kind == MemoryObject::Foreign)
        continue;
      Outside.set(Id);
      if (Object.Kind != MemoryObject::Argument || Object.Root == Log ||
          !Request.Selected[Object.Root->position()])
        Unlisted.set(Id);
    }
    F.walkAll([&](Op &O) {
      bool IsTransfer = O.is(Opcode::Copy) || O.is(Opcode::Fill);
      if (!O.is(Opcode::Store) && !O.is(Opcode::Free) && !IsTransfer)
        return;
      const ObjectSet &Objects = Mem.targets(O.operand(0));
      if (!Objects.intersects(O.is(Opcode::Free) ? Outside : Unlisted))
        return;
      if (O.is(Opcode::Free) || !Outside.contains(Objects))
        return Diags.report(Diag::NotRepeatable, O.Loc);
      Builder B(&O);
      unsigned Width = O.is(Opcode::Copy) ? 4 : 3;
      if (IsTransfer) {
        B.notify("program.keep($0, $1, $2, $3)",
                 {O.operand(0), O.operand(Width), O.operand(Width + 1),
                  O.operand(1)});
        return;
      }
      B.inert((F.UsesDevice ? "program.keep($1, "
                            : "clad::detail::undo_log::save($0, $1, ") +
                  std::to_string(O.operand(1)->Ty->Size) + ")",
              {Logs.at(O.function()).front(), O.operand(0)}, nullptr,
              {Effect::None, Effect::Read});
    });
  }

  DerivativeRequest Request;
  Function &F;
  Module &M;

  /// Of a host program.
  GradientSource Kernels;
  unsigned Levels = 0;
};

} // namespace

/// Passes recurse along chains of values, which may be as long as the program.
static void onLargeStack(llvm::function_ref<void()> Work) {
  constexpr unsigned StackBytes = 512 << 20;
  llvm::thread(std::optional(StackBytes), Work).join();
}

std::optional<GradientSource>
generateDerivative(const DerivativeRequest &Request, const Options &Opts,
                   Diagnostics &Diags) {
  Options Own = Opts;
  Own.SharesTies = isFirstOrder(Request);
  std::optional<GradientSource> Source;
  onLargeStack([&] {
    Source = Request.Kind == Mode::Gradient
                 ? generateGradient(Request, Opts, Diags)
                 : Deriver(Request, Own, Diags).derive();
  });
  return Source;
}

// A gradient inside a kernel has what is needed: it takes nothing from a
// runtime.
Function *deriveForNesting(const DerivativeRequest &Request,
                           const Options &Opts) {
  Options Own = Opts;
  Own.SharesTies = isFirstOrder(Request);
  // Those forms hold for values, and need not for their derivatives.
  Own.Checkpoints = Own.Fusion = false;
  Function *Derived = nullptr;
  onLargeStack([&] {
    Diagnostics Diags;
    DerivativeRequest Inner = Request;
    Inner.IsNested = true;
    Inner.Primal = cloneProgram(preparePrimal(*Request.Primal, Own, Diags));
    if (Diags.hasErrors() || usesDevice(*Inner.Primal) ||
        hasParallelLoops(*Inner.Primal))
      return;
    Inner.Primal->IsInKernel = true;
    Deriver Work(Inner, Own, Diags);
    if (Work.derive() && !Diags.hasErrors() &&
        !Work.function().any([](Op &O) { return O.Role == Role::Watch; }))
      Derived = &Work.function();
  });
  if (Derived)
    Derived->IsInKernel = Derived->HasDistinctArguments = false;
  return Derived;
}

std::string generateDerivativeStubs(const DerivativeRequest &Request) {
  GradientRequest Last = Request;
  if (Request.Kind != Mode::HessianProduct)
    return generateKernelStubs(Last);
  Last.Primal = cloneFunction(*Request.Primal);
  for (auto [I, Param] : llvm::enumerate(Request.Primal->Body->Args))
    if (Request.Selected[I])
      Last.Primal->addParam(adjointParameterType(Last.Primal->module(), Param),
                            "");
  Last.Selected.resize(Last.Primal->Params.size(), true);
  return generateKernelStubs(Last);
}

} // namespace clad
