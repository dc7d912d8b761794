//===- Lanewise.cpp - Applying a function to every lane -------------------===//

#include "Ops/Lanewise.h"

#include <cfenv>

namespace clad::sim {

// Every divergent instruction ends here, and compilers make poor work of
// spreading a mask over a vector.
void blend(Row &Into, const Row &From, LaneMask Lanes) {
  using Quad = uint64_t __attribute__((vector_size(32), may_alias));
  constexpr Quad Bits = {1, 2, 4, 8};
  auto *Out = reinterpret_cast<Quad *>(Into.data());
  const auto *In = reinterpret_cast<const Quad *>(From.data());
  const Quad Mask = Quad{} + Lanes;
  for (unsigned N = 0; N < WarpSize / 4; ++N)
    Out[N] = (Mask & (Bits << (4 * N))) == 0 ? Out[N] : In[N];
}

static void applyScalar(Warp &W, const Instruction &I, LaneMask Lanes) {
  constexpr int HostModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                               FE_UPWARD};
  bool Directed = I.Mods.Round != Rounding::Nearest;
  if (Directed)
    std::fesetround(HostModes[unsigned(I.Mods.Round)]);
  const Row &A = W.read(I.Operands[1]);
  const Row &B = W.read(I.Operands[2]);
  const Row &C = W.read(I.Operands[3]);
  const Row &D = W.read(I.Operands[4]);
  Row &Out = W.row(I.Operands[0]);
  for (unsigned Lane : LanesOf(Lanes))
    Out[Lane] = I.Scalar(I.Mods, A[Lane], B[Lane], C[Lane], D[Lane]);
  if (Directed)
    std::fesetround(FE_TONEAREST);
}

void emitScalar(Decoder &D, ScalarFunction Compute, Operand Result,
                const std::vector<Operand> &Sources) {
  D.emit(applyScalar, {Result}, Sources).Scalar = Compute;
}

std::vector<Operand> sourcesOf(Decoder &D, unsigned Count, Type T) {
  if (D.numOperands() > Count + 1)
    D.fail("too many operands");
  std::vector<Operand> Sources;
  for (unsigned N = 1; N <= Count; ++N)
    Sources.push_back(D.source(N, T));
  return Sources;
}

} // namespace clad::sim
