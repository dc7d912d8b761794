//===- PlainTangent.cpp - A host program's tangent, as a host program -----===//
//
// While the tangents are pushed, each step is inert and follows a call that has
// its flows: of the kernel, or of a stub. What that call gains in operands is
// what the step's tangent needs.
//
//===----------------------------------------------------------------------===//

#include "Host/PlainTangent.h"

#include "Analysis/ElementTypes.h"
#include "Analysis/KernelArguments.h"
#include "Analysis/PointsTo.h"
#include "Analysis/Polynomial.h"
#include "Differentiator/Shadows.h"
#include "Driver/Pipeline.h"
#include "IR/Messages.h"

#include "llvm/ADT/STLExtras.h"

namespace clad {
using namespace ir;

/// What to call \p O if it has first derivatives only, or null.
static const char *firstOrderOnly(Op &O, bool OnHost) {
  if (isMessageCall(O))
    return "a program that passes messages";
  if (OnHost && O.is(Opcode::Call) && O.Callee->Custom &&
      llvm::any_of(O.operands(), [](Value *V) { return V->Ty->isPointer(); }))
    return "a program that passes buffers to a library or a rule";
  switch (O.Role) {
  case Role::Fetch:
  case Role::Surface:
  case Role::Twin:
  case Role::Texels:
    return "a program with textures";
  case Role::Graph:
    return "a program with graphs";
  case Role::Parallel:
    return "a program with both launches and parallel loops";
  case Role::Registered:
    return "a program that registers memory";
  case Role::Solver:
    return "a program with a marked solver";
  case Role::Contest:
    return "a program with atomic extremes or exchanges";
  default:
    return nullptr;
  }
}

namespace {

/// A step or a release, and the call that stands for it.
struct StandIn {
  Op *Step, *Call;
  Opcode Code;
  Attributes Own;
  /// The operands that the call had at first.
  unsigned Given;
};

class PlainTangent {
public:
  PlainTangent(Function &Host, PassRunner &Passes)
      : Host(Host), M(Host.module()), Passes(Passes) {}

  Values run(Direction Along) {
    std::vector<Op *> Ops;
    Host.walkAll([&](Op &O) { Ops.push_back(&O); });
    for (Op *O : Ops)
      model(*O);
    if (Passes.Diags.hasErrors())
      return {};
    Along.IsPlain = true;
    Host.UsesDevice = false;
    Values Tangents = pushTangents(Host, Along, Passes.Launch, Passes.Diags);
    Host.UsesDevice = true;
    if (Passes.Diags.hasErrors())
      return {};
    Ops.clear();
    Host.walkAll([&](Op &O) { Ops.push_back(&O); });
    for (Op *O : Ops) {
      if (O->is(Opcode::Scratch))
        Passes.Diags.report(Diag::NoShadow, O->Loc.Raw ? O->Loc : Host.Loc,
                            O->operand(0)->Var ? O->operand(0)->Var->Name
                                               : O->operand(0)->Name,
                            "a Hessian needs it to be a parameter, and listed");
      else if (O->is(Opcode::Allocate) && O->Imm && O->numOperands() == 1)
        allocateTangent(*O);
    }
    for (auto [Number, S] : llvm::enumerate(StandIns))
      restore(S, Number);
    return Tangents;
  }

private:
  void refuse(Op &O, const char *What) {
    Passes.Diags.report(Diag::UnsupportedMode, O.Loc, What,
                        "take differences of clad::gradient");
  }

  void model(Op &O) {
    if (const char *What = firstOrderOnly(O, true))
      return refuse(O, What);
    if (O.is(Opcode::Allocate) && O.Imm)
      Statuses[O.operand(0)] = O.operand(1);
    if (O.Role == Role::Symbol && !isOnlyCopied(O))
      return refuse(O, "a program that takes the address of a symbol");
    bool Releases = O.Role == Role::Runtime && O.numOperands() &&
                    O.operand(0)->Ty->isPointer();
    if (!O.isStep() && !Releases)
      return;
    Values Arguments = O.is(Opcode::Launch) ? argumentsOf(O)
                       : O.is(Opcode::Copy) ? Values{O.operand(0), O.operand(2)}
                                            : Values{O.operand(0)};
    for (Value *&V : Arguments)
      V = withoutSymbol(V);
    Op *Call = Builder(&O).create(Opcode::Call, Arguments);
    Call->Callee = O.is(Opcode::Launch) ? &kernelOf(O) : &stubOf(O, Arguments);
    StandIns.push_back({&O, Call, O.Code, O, Call->numOperands()});
    O.Code = Opcode::External;
    O.Callee = nullptr;
    O.Role = Role::None;
    O.IsInert = true;
    O.Effects.assign(O.numOperands(), Effect::None);
  }

  /// Whether the address that \p Symbol gives goes to copies alone.
  static bool isOnlyCopied(Op &Symbol) {
    return !Symbol.function()->any([&](Op &O) {
      return !O.is(Opcode::Copy) && !O.is(Opcode::Index) &&
             llvm::any_of(O.operands(), [&](Value *V) {
               return V->Ty->isPointer() &&
                      decompose(V).Root == Symbol.result();
             });
    });
  }

  /// The analyses must see the variable behind its address on the device.
  static Value *withoutSymbol(Value *V) {
    if (!V->Ty->isPointer())
      return V;
    Op *Root = decompose(V).Root->Def;
    return Root && Root->Role == Role::Symbol ? Root->operand(0) : V;
  }

  Function &kernelOf(Op &Launch) {
    Function &Kernel = prepareLaunched(*Launch.Callee, Passes);
    Passes.IsStep = true;
    prepareTangent(Kernel, Passes);
    Passes.IsStep = false;
    Kernel.walkAll([&](Op &O) {
      if (const char *What = firstOrderOnly(O, false))
        refuse(O, What);
    });
    return Kernel;
  }

  Function &stubOf(Op &Step, const Values &Pointers) {
    Function &Stub = *M.createFunction("step");
    Builder B(Stub.Body, Step.Loc);
    Values Cells;
    for (auto [Pointer, Name] : llvm::zip(Pointers, std::array{"to", "from"}))
      Cells.push_back(B.index(Stub.addParam(Pointer->Ty, Name),
                              M.undefined(M.intTy()), M.intTy(8)));
    if (!Step.is(Opcode::Copy))
      return Stub;
    auto Move = [&](const Type *Ty) {
      return B.store(Cells[0], B.load(Cells[1], Ty));
    };
    for (const Type *Real : realsOf(Step.Ty))
      Move(Real);
    if (!Step.Ty->contains(Type::Real)) {
      Op *Any = Move(M.realTy());
      Any->Role = Any->operand(1)->Def->Role = Role::AnyReal;
    }
    if (mayCopyPointers(Step))
      Move(M.pointerTo(M.voidTy()));
    return Stub;
  }

  /// Repeats the call that allocated the primal, for its shadow \p Tangent.
  void allocateTangent(Op &Tangent) {
    Op *Address = Tangent.operand(0)->definedBy(Opcode::Load);
    Value *Status = Statuses.lookup(Tangent.operand(0));
    while (Status && Status->definedBy(Opcode::Convert))
      Status = Status->Def->operand(0);
    Op *Call = Status ? Status->definedBy(Opcode::External) : nullptr;
    if (!Address || !Call || Call->numOperands() < 2)
      return refuse(Tangent, "a program that allocates in this way");
    Builder B(&Tangent);
    ValueMap Map;
    B.clone(*Call, Map);
    Value *Start = B.clone(*Address, Map)->result(), *Bytes = Call->operand(1);
    if (Bytes->Ty->isPointer())
      Bytes = B.mul(B.load(Bytes, Call->operand(3)->Ty), Call->operand(3));
    Status = B.convert(Map(Status), Statuses.lookup(Address->result())->Ty);
    Tangent.setOperands({Start, Status});
    Tangent.Text.clear();
    B.notify("clad::detail::zero_allocated($0, $1, $2)",
             {Start, Bytes, Status});
  }

  /// The shadow that the call of \p S has been given for its operand \p I.
  static Value *shadowOf(const StandIn &S, unsigned I) {
    llvm::ArrayRef<Value *> Params = S.Call->Callee->Body->Args;
    for (unsigned J = S.Given; J < Params.size(); ++J)
      if (Params[J]->Name == adjointName(Params[I]->Name))
        return S.Call->operand(J);
    return nullptr;
  }

  void restore(const StandIn &S, size_t Number) {
    Op &O = *S.Step;
    O.Code = S.Code;
    static_cast<Attributes &>(O) = S.Own;
    if (O.is(Opcode::Launch))
      launchTangent(S, Number);
    else if (Value *To = shadowOf(S, 0))
      repeatOnTangents(O, To, O.is(Opcode::Copy) ? shadowOf(S, 1) : nullptr);
    S.Call->erase();
  }

  void launchTangent(const StandIn &S, size_t Number) {
    Op &O = *S.Step;
    if (S.Call->numOperands() == S.Given)
      return;
    Function &Kernel = *S.Call->Callee;
    for (Value *V : llvm::drop_begin(S.Call->operands(), S.Given))
      appendOperand(O, V,
                    V->Ty->isPointer() ? Effect::ReadWrite : Effect::None);
    constexpr unsigned SharedBytes = 6;
    Value *Half = nullptr;
    bool Fits = adoptSharedTangents(Kernel, [&](Builder &) {
      return Half = Half ? Half : Kernel.addParam(M.intTy(32, false), "half");
    });
    if (!Fits)
      refuse(O, "a kernel with over 24 KB of static shared memory");
    if (Half) {
      Builder B(&O);
      Value *Bytes = O.operand(SharedBytes);
      Bytes = B.both(B.add(Bytes, B.constantLike(Bytes, 15)),
                     B.constantLike(Bytes, -16));
      O.setOperand(SharedBytes, B.add(Bytes, Bytes));
      appendOperand(O, B.convert(Bytes, Half->Ty));
    }
    // If the two passes over the file disagree, the kernel is not found.
    Kernel.Label += "#" + std::to_string(Number);
    for (Value *Param : Kernel.Body->Args)
      Kernel.Label += "," + Param->Name;
    Kernel.IsGenerated = true;
    O.Callee = &Kernel;
  }

  /// A pointer is its own shadow where it turns out to have none.
  static std::array<Builder, 2> ifSeparate(Builder &B, Value *Shadow,
                                           Value *Pointer) {
    Op *If = B.createIf(B.binary(Opcode::Ne, Shadow, Pointer));
    return {Builder(If->Regions[0], B.Loc), Builder(If->Regions[1], B.Loc)};
  }

  static Op *repeat(Builder &B, Op &O, Value *To) {
    ValueMap Unchanged;
    Op *Copy = B.clone(O, Unchanged);
    Copy->setOperand(0, To);
    return Copy;
  }

  void repeatOnTangents(Op &O, Value *To, Value *From) {
    Builder Before(&O);
    Builder B = ifSeparate(Before, To, O.operand(0))[0];
    if (O.is(Opcode::Fill))
      return repeat(B, O, To)->setOperand(2, B.constantLike(O.operand(2), 0));
    if (!O.is(Opcode::Copy)) {
      repeat(B, O, To);
      return;
    }
    if (!From)
      return clear(B, O, To);
    auto [Has, Lacks] = ifSeparate(B, From, O.operand(2));
    repeat(Has, O, To)->setOperand(2, From);
    clear(Lacks, O, To);
  }

  /// Zeroes the part of \p To that \p Copy writes in the primal.
  void clear(Builder &B, Op &Copy, Value *To) {
    enum { HostToDevice = 1, DeviceToDevice = 3, Default = 4 };
    Value *Width = Copy.operand(4), *Rows = Copy.operand(5),
          *Kind = Copy.operand(6);
    if (Kind->is(HostToDevice) || Kind->is(DeviceToDevice)) {
      Values Operands = {To, Copy.operand(1), M.constant(M.intTy(), 0), Width,
                         Rows};
      llvm::append_range(Operands, llvm::drop_begin(Copy.operands(), 7));
      Op *Fill = B.create(Opcode::Fill, Operands, M.intTy());
      Fill->Effects.assign(Operands.size(), Effect::None);
      Fill->Effects[0] = Copy.Effects[0];
      return;
    }
    Op *Zeros =
        B.create(Opcode::Allocate, B.mul(Width, Rows), M.pointerTo(M.voidTy()));
    Zeros->Ty = M.voidTy();
    Zeros->Text = "::calloc($0, 1)";
    Zeros->Role = Role::Calloc;
    Op *Clear = repeat(B, Copy, To);
    Clear->setOperand(2, Zeros->result());
    Clear->setOperand(3, Copy.operand(3)->is(0) ? Copy.operand(3) : Width);
    Clear->setOperand(6, B.constantLike(Kind, Default));
    Op *Free = B.create(Opcode::Free, Zeros->result());
    Free->Text = "::free($0)";
    Free->Role = Role::Malloc;
  }

  Function &Host;
  Module &M;
  PassRunner &Passes;
  std::vector<StandIn> StandIns;
  /// Of each of CUDA's allocations, by its address.
  llvm::DenseMap<Value *, Value *> Statuses;
};

} // namespace

Values pushPlainTangents(Function &Host, Direction Along, PassRunner &Passes) {
  return PlainTangent(Host, Passes).run(std::move(Along));
}

} // namespace clad
