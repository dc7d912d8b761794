//===- RuntimeModels.cpp - The CUDA runtime, as host code calls it --------===//
//
// Launches, copies and fills become steps. Allocations are made by CUDA's own
// functions and then adopted, and frees go through
// clad::detail::device_program. Synchronisation needs no model, as that class
// orders the reverse by itself.
//
//===----------------------------------------------------------------------===//

#include "Frontend/Externals.h"
#include "Frontend/Models/Library.h"

#include "llvm/Support/Regex.h"

using namespace clang;

namespace clad::frontend {

Value *launchKernel(Program &P, ir::Builder &B, Value *Kernel,
                    ArrayRef<Value *> Shape, Value *Arguments,
                    bool IsCooperative) {
  const ir::Type *Extent = P.M.intTy(32, false);
  ir::Values Operands = {Kernel};
  for (Value *Dimensions : Shape.take_front(2))
    for (int Axis : {0, 1, 2})
      Operands.push_back(
          B.load(B.index(Dimensions, P.M.constant(P.M.intTy(), Axis), Extent),
                 Extent));
  Operands.append({Shape[2], Shape[3], Arguments});
  ir::EffectList Effects(Operands.size(), ir::Effect::None);
  Effects.back() = ir::Effect::ReadWrite;
  ir::Op *O = B.external(
      std::string("(int)::cudaLaunch") + (IsCooperative ? "Cooperative" : "") +
          "Kernel((const void *)$0, {$1, $2, $3}, {$4, $5, $6}, (void **)$9, "
          "$7, (::cudaStream_t)$8)",
      Operands, P.M.intTy(), Effects);
  O->Imm = IsCooperative;
  O->Role = ir::Role::Launch;
  O->Spelling = "this launch";
  O->Reason = "its kernel is not known at compile time; name the kernel here, "
              "or pass it as a constant";
  return O->result();
}

namespace {

/// The cudaMemcpyKind that goes by the addresses.
constexpr int MemcpyDefault = 4;

class RuntimeCall {
public:
  RuntimeCall(Program &P, Invocation &Call, StringRef Name)
      : P(P), M(P.M), B(Call.B), Call(Call), Args(Call.Args), Name(Name) {}

  Value *lower() {
    IsAsync = Name.consume_back("Async");
    if (Value *Status = lowerTransfer())
      return Status;
    if (Name == "LaunchKernel" || Name == "LaunchCooperativeKernel")
      return launchKernel(P, B, Args[0], {Args[1], Args[2], Args[4], Args[5]},
                          Args[3], Name != "LaunchKernel");
    if (matches("Malloc(Managed|Host|Pitch|FromPool)?|HostAlloc"))
      return allocate();
    if (Name == "Free" && IsAsync)
      return tell("program.release($0, $1)");
    if (Name == "Free" || Name == "FreeHost" || Name == "HostUnregister")
      return tell("program.release($0, ::cuda" + Name.str() + ")");
    if (Name == "HostRegister") {
      Value *Status = callInert();
      B.notify("program.registered($0)", Args[0])->Role = ir::Role::Registered;
      return Status;
    }
    if (Name == "StreamDestroy")
      return tell("program.destroy($0)");
    if (Name == "GetSymbolAddress" || Name == "HostGetDevicePointer")
      return translate();
    if (Value *Status = lowerGraph())
      return Status;
    if (matches("StreamBeginCapture.*|Graph.*|DeviceReset"))
      return opaque(ir::Role::Refused,
                    "the work that it affects cannot be followed; call it "
                    "outside the differentiated function");
    if (Name != "StreamAddCallback" &&
        matches("(Stream|Event|Device|Get|Set|Peek|Func|Occupancy|Profiler|"
                "Thread|Runtime|Driver|Pointer|Mem(Prefetch|Advise|Get|Pool|"
                "Range)|HostGetFlags).*"))
      return inert();
    return opaque(ir::Role::Escape,
                  "no derivative is known for it; keep differentiated data in "
                  "linear memory, and move it with 'cudaMemcpy'");
  }

private:
  bool matches(StringRef Pattern) const {
    return llvm::Regex(("^(" + Pattern + ")$").str()).match(Name);
  }
  Value *size(int64_t Bytes) { return M.constant(M.intTy(64, false), Bytes); }

  Value *lowerTransfer() {
    if (Name == "Memcpy")
      return copy(
          {Args[0], size(0), Args[1], size(0), Args[2], size(1), Args[3]}, 1);
    if (Name == "MemcpyPeer")
      return copy({Args[0], size(0), Args[2], size(0), Args[4], size(1),
                   M.constant(M.intTy(32, false), MemcpyDefault)},
                  2);
    if (Name == "Memcpy2D")
      return copy(ir::Values(ArrayRef(Args).take_front(7)), 2);
    if (Name == "MemcpyToSymbol")
      return copy({symbol(Args[0], Args[3]), size(0), Args[1], size(0), Args[2],
                   size(1), Args[4]},
                  1);
    if (Name == "MemcpyFromSymbol")
      return copy({Args[0], size(0), symbol(Args[1], Args[3]), size(0), Args[2],
                   size(1), Args[4]},
                  1);
    if (Name == "Memset")
      return step(Opcode::Fill, {Args[0], size(0), Args[1], Args[2], size(1)})
          ->result();
    if (Name == "Memset2D")
      return step(Opcode::Fill, ir::Values(ArrayRef(Args).take_front(5)))
          ->result();
    return nullptr;
  }

  Value *lowerGraph() {
    if (Name == "StreamBeginCapture")
      return tell("program.begin_capture($0, $1)");
    if (Name == "GraphLaunch")
      return tell("program.launch_graph($0, $1)", ir::Role::Graph);
    if (matches("Graph((Exec)?Destroy|Upload|DebugDotPrint|GetNodes)"))
      return callInert();
    bool Ends = Name == "StreamEndCapture";
    if (!Ends && !matches("GraphInstantiate(WithFlags)?"))
      return nullptr;
    Value *Local = redirect(Ends);
    Value *Status = callInert();
    Value *Made =
        B.load(Local, P.Ty.value(Call.argumentType(Ends)->getPointeeType()));
    B.store(Args[Ends], Made);
    B.notify(Ends ? "program.end_capture($0)" : "program.instantiated($0, $1)",
             Ends ? ir::Values{Made} : ir::Values{Made, Args[1]})
        ->Role = ir::Role::Runtime;
    return Status;
  }

  ir::Op *step(Opcode Code, ir::Values Operands) {
    if (IsAsync)
      Operands.push_back(Args.back());
    ir::Op *O = B.create(Code, Operands, M.intTy());
    O->Effects.assign(Operands.size(), ir::Effect::None);
    O->Effects[0] = ir::Effect::Write;
    if (Code == Opcode::Copy)
      O->Effects[2] = ir::Effect::Read;
    return O;
  }

  Value *copy(const ir::Values &Operands, unsigned Source) {
    ir::Op *O = step(Opcode::Copy, Operands);
    O->Ty = M.voidTy();
    for (unsigned Side : {Source, 0U})
      if (const ir::Type *Element = elementBehind(P, Call, Side))
        if (Element->Size > 1 && !O->Ty->contains(ir::Type::Real))
          O->Ty = Element;
    return O->result();
  }

  Value *symbol(Value *Variable, Value *Offset) {
    ir::Op *O = B.notify("program.address_of_symbol($0)", Variable,
                         M.pointerTo(Variable->Ty->Element));
    O->Role = ir::Role::Symbol;
    return Offset->is(0) ? O->result()
                         : B.index(O->result(), Offset, M.intTy(8));
  }

  Value *tell(const std::string &Text, ir::Role Role = ir::Role::Runtime) {
    ir::Op *O = B.notify(Text, Args, M.intTy());
    O->Role = Role;
    return O->result();
  }

  Value *opaque(ir::Role Role, StringRef Reason) {
    ir::Op *O = callExternal(P, Call, Reason);
    O->Role = Role;
    return resultOf(O);
  }

  /// Has the call write argument \p Number's result in a local of its own, so
  /// that the object where it belongs is written by a Store, and keeps its
  /// secrets. Gives the local.
  Value *redirect(unsigned Number) {
    Value *Local = B.allocaOf(M.intTy(64, false), "written");
    Local->Def->Imm = 1;
    Call.Args[Number] = Local;
    return Local;
  }

  /// Makes a call that sees no data, though it may be given their addresses.
  Value *callInert() {
    ir::Op *O = frontend::callInert(P, Call);
    for (auto [I, Argument] : llvm::enumerate(Call.Args)) {
      QualType Ty = Call.argumentType(I);
      bool IsResult = Ty->isPointerType() && !Ty->isVoidPointerType();
      if (O->Effects[I] == ir::Effect::ReadWrite)
        O->Effects[I] = IsResult ? ir::Effect::Write : ir::Effect::None;
      else if (Ty->isVoidPointerType())
        O->Effects[I] = ir::Effect::None;
    }
    return resultOf(O);
  }

  Value *inert() {
    if (!matches("(Stream|Event)(Create|Elapsed).*"))
      return callInert();
    Value *Local = redirect(0);
    Value *Status = callInert();
    B.store(Args[0],
            B.load(Local, P.Ty.value(Call.argumentType(0)->getPointeeType())));
    return Status;
  }

  Value *allocate() {
    const ir::Type *Cell = elementBehind(P, Call, 0);
    const ir::Type *Element =
        Cell && Cell->isPointer() ? Cell->Element : M.voidTy();
    const ir::Type *Word = M.intTy(64, false);
    Value *Address = redirect(0);
    Value *Pitch = Name == "MallocPitch" ? redirect(1) : nullptr;
    Value *Status = callInert();
    if (Pitch)
      B.store(Args[1], B.load(Pitch, Word));
    ir::Op *O = B.create(Opcode::Allocate, {B.load(Address, Word), Status},
                         M.pointerTo(Element));
    O->Imm = 1;
    O->Ty = Element;
    B.store(Args[0], O->result());
    return Status;
  }

  // With unified addressing, mapped memory has one address on both sides.
  Value *translate() {
    redirect(0);
    Value *Status = callInert();
    B.store(Args[0],
            Name == "GetSymbolAddress" ? symbol(Args[1], size(0)) : Args[1]);
    return Status;
  }

  Program &P;
  ir::Module &M;
  ir::Builder &B;
  Invocation &Call;
  /// As the user gave them.
  const ir::Values Args;
  /// Without `cuda` and `Async`.
  StringRef Name;
  bool IsAsync = false;
};

} // namespace

/// The driver's addresses are integers, which no analysis follows.
static Value *refuseDriverCall(Program &P, Invocation &Call) {
  bool IsCuda = P.Ctx.getLangOpts().CUDA;
  P.CallsRuntime |= IsCuda;
  ir::Op *O = callExternal(P, Call,
                           "the driver API is not supported; use the runtime's "
                           "copies and launches");
  O->Role = IsCuda ? ir::Role::Refused : ir::Role::Escape;
  return resultOf(O);
}

Modelled modelRuntime(Program &P, Invocation &Call) {
  static const llvm::Regex Driver("^cu(Memcpy|Memset|Launch|GraphLaunch)");
  StringRef Name = baseName(Call.Callee);
  if (Call.Callee.isExternC() && Driver.match(Name))
    return refuseDriverCall(P, Call);
  if (!P.Ctx.getLangOpts().CUDA || P.isOnDevice() || Call.Object ||
      !Call.Site || !namespaceOf(Call.Callee).empty() ||
      !isInSystemHeader(*Call.Callee.getFirstDecl()) ||
      !Name.consume_front("cuda"))
    return std::nullopt;
  P.CallsRuntime = true;
  // The suffixes are those of versions and of per-thread default streams.
  Value *Result = RuntimeCall(P, Call, Name.split('_').first).lower();
  return Result ? Call.B.convert(Result, P.Ty.value(Call.resultType()))
                : nullptr;
}

} // namespace clad::frontend
