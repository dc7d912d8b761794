//===- Textures.cpp - Textures as arguments of kernels --------------------===//
//
// clad/Libraries/Cuda/Textures.cuh has the fetches.
//
//===----------------------------------------------------------------------===//

#include "Host/Textures.h"
#include "Analysis/KernelArguments.h"
#include "Analysis/LaunchFacts.h"
#include "Analysis/Polynomial.h"
#include "Canonicalize/Passes.h"
#include "llvm/ADT/STLExtras.h"

#include <map>

namespace clad {

using namespace ir;

// The Imm of three fields. The first comes before the others, as the runtime
// needs.
static constexpr int64_t Texels = -1, IsBound = 0, IsNormalised = 8;
static constexpr llvm::StringLiteral TexelsName = "clad_texels";

namespace {
struct BoundKernel {
  Function *Kernel = nullptr;
  /// The new parameters, by the position of their texture and their field.
  std::map<std::pair<unsigned, int64_t>, Value *> Fields;
};
} // namespace

static BoundKernel bind(Function &Launched) {
  if (!Launched.any([](Op &O) { return O.Role == Role::TextureField; }))
    return {};
  BoundKernel Bound{cloneFunction(Launched), {}};
  Function &Kernel = *Bound.Kernel;
  inlineCalls(Kernel);
  std::vector<Op *> Uses;
  Kernel.Body->walk([&](Op &O) {
    if (O.Role != Role::TextureField || O.operand(0)->Owner != Kernel.Body)
      return;
    if (O.numOperands() == 2)
      return O.replaceWith(O.operand(1));
    if (O.Imm == IsBound)
      return O.replaceWith(O.module().constant(O.result()->Ty, 1));
    Bound.Fields[{O.operand(0)->position(), O.Imm}] = O.result();
    Uses.push_back(&O);
  });
  for (auto &[Key, V] : Bound.Fields)
    V = Kernel.addParam(V->Ty, Key.second == Texels ? TexelsName : "layout");
  for (Op *O : Uses)
    O->replaceWith(Bound.Fields[{O->operand(0)->position(), O->Imm}]);
  return Bound;
}

void bindTextures(Function &Host) {
  std::vector<Op *> Launches;
  bool HasSurfaces = false;
  Host.walkAll([&](Op &O) {
    if (!O.is(Opcode::Launch))
      return;
    Launches.push_back(&O);
    HasSurfaces |=
        O.Callee->any([](Op &Inner) { return Inner.Role == Role::Surface; });
  });
  // What a surface writes does not reach the twin of its array.
  if (HasSurfaces)
    return;
  std::map<Function *, BoundKernel> Known;
  for (Op *Launch : Launches) {
    auto [Found, IsNew] = Known.try_emplace(Launch->Callee);
    if (IsNew)
      Found->second = bind(*Launch->Callee);
    Builder B(Launch);
    for (auto [Key, Param] : Found->second.Fields) {
      auto [Position, Field] = Key;
      Op *Ask =
          Field == Texels
              ? B.notify("(const float *)program.texels_of($0)",
                         Launch->operand(FirstLaunchArgument + Position),
                         Param->Ty)
              : B.notify("program.texture_field(" + std::to_string(Field) + ")",
                         {}, Param->Ty);
      Ask->Role = Field == Texels ? Role::Texels : Role::None;
      appendOperand(*Launch, Ask->result(),
                    Field == Texels ? Effect::Read : Effect::None);
      Launch->Callee = Found->second.Kernel;
    }
  }
}

/// Where the launcher of \p Kernel finds \p Texture, if it does.
static std::optional<ArgumentPlace> placeOf(Value *Texture, Function &Kernel) {
  if (!Kernel.IsKernel || Kernel.Original)
    return std::nullopt;
  if (Texture->Owner == Kernel.Body)
    return ArgumentPlace(Texture->position(), 0);
  Op *Load = Texture->definedBy(Opcode::Load);
  Address At = Load ? decompose(Load->operand(0)) : Address();
  if (!Load || At.Root->Owner != Kernel.Body || !At.Offset ||
      !Kernel.Params[At.Root->position()].IsByValue)
    return std::nullopt;
  return ArgumentPlace(At.Root->position(), *At.Offset);
}

void unbindTextures(Function &Entry) {
  constexpr size_t MostTextures = 32;
  std::map<ArgumentPlace, int64_t> Bits;
  Entry.walkAll([&](Op &O) {
    if (O.Role != Role::TextureField || !O.numOperands())
      return;
    std::optional<ArgumentPlace> Place = placeOf(O.operand(0), Entry);
    if (Place && Bits.size() < MostTextures)
      Bits.emplace(*Place, Bits.size());
    bool IsKnown = Place && Bits.count(*Place);
    if (O.numOperands() == 2) {
      if (IsKnown)
        O.replaceWith(O.operand(1));
    } else if (O.Imm == IsNormalised && IsKnown) {
      O.setOperands({});
      O.Effects.clear();
      O.Imm = Bits[*Place];
      O.Data = {Place->first, Place->second};
      O.Text = "launch.normalised >> " + std::to_string(O.Imm) + " & 1";
    } else {
      O.replaceWith(O.module().constant(O.result()->Ty, 0));
    }
  });
}

bool hasBoundTextures(const Function &Kernel) {
  return llvm::any_of(Kernel.Body->Args,
                      [](Value *V) { return V->Name == TexelsName; });
}

} // namespace clad
