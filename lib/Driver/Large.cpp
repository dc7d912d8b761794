//===- Large.cpp - The kernel for large launches --------------------------===//

#include "Driver/Large.h"

#include "Analysis/Control.h"
#include "Analysis/PointsTo.h"
#include "Analysis/Registers.h"
#include "Analysis/SharedLayout.h"
#include "Canonicalize/Passes.h"
#include "Driver/Optimise.h"
#include "Schedule/LargeLaunches.h"
#include "Schedule/Passes.h"

namespace clad {
using namespace ir;
namespace {

constexpr int64_t WarpSize = 32;
/// The threads that keep a large card busy, and those that pay for a launch.
constexpr int64_t BusyThreads = 1 << 15, LaunchThreads = 1 << 23;

class LargeMaker {
public:
  LargeMaker(Function &Kernel, llvm::ArrayRef<int64_t> Known,
             PassRunner &Passes)
      : F(cloneFunction(Kernel)), Passes(Passes), Opts(Passes.Opts) {
    Large.Shape = guessBlockShape(*F);
    for (auto [Extent, Fixed] : llvm::zip(Large.Shape, Known))
      Extent = Fixed ? Fixed : Extent;
  }

  std::optional<emit::LargeKernel> run() {
    sumUpdates(*F, Passes);
    assumeShape();
    bool KeepsRows = Opts.Rows && attempt("keep-rows", [&] {
                       Large.Index = std::make_unique<Indices>(*F);
                       Large.AtLeast = cacheRowsInRegisters(*F, *Large.Index);
                       return Large.AtLeast.has_value();
                     });
    shareOutWork(*F, Passes);
    assumeShape();
    bool Gathers = !KeepsRows && Opts.Gather && attempt("gather-stencils", [&] {
      return gatherStencils(*F, Large.Shape, Large.ClearsLater);
    });
    if (Large.ClearsLater)
      Large.LeastThreads = LaunchThreads;
    if (Opts.Gather && !llvm::is_contained(Large.Shape, 0) &&
        attempt("update-in-rounds",
                [&] { return colourConflicts(*F, Large.Shape); }))
      Passes.pass("lower-owned-updates", lowerOwnedUpdates, *F);
    if (!KeepsRows && !Gathers && Opts.Join)
      attempt("join-threads", [&] { return join(); });
    if (!Gains)
      return std::nullopt;
    Passes.pass("clean-up", cleanUp, *F);
    finishKernel(*F, Passes, /*HandsOver=*/!Gathers && Large.Joined == 1);
    if (Opts.AssumeLarge)
      Large.LeastThreads = 0;
    Large.Kernel = F;
    return std::move(Large);
  }

private:
  void assumeShape() {
    const std::array<int64_t, 6> Shape = {Large.Shape[0], Large.Shape[1],
                                          Large.Shape[2]};
    Passes.pass("fix-shape", [&](Function &K) { fixShape(K, Shape); }, *F);
    Passes.pass("clean-up", cleanUp, *F);
  }

  bool attempt(llvm::StringRef Name, llvm::function_ref<bool()> Run) {
    if (Passes.Diags.hasErrors() || !Run())
      return false;
    Passes.check(Name, *F);
    return Gains = true;
  }

  /// Whether \p How leaves whole warps, if the shape is known.
  bool fitsShape(const Coarsening &How) const {
    const BlockShape &S = Large.Shape;
    int64_t Row = S[0] * (How.Axis == 2 ? S[1] : 1);
    bool KeepsWarps =
        How.Axis == 0 || Row % WarpSize == 0 || !Large.NeedsWholeRows;
    return KeepsWarps &&
           How.Extent % (How.Count * (How.Axis ? 1 : WarpSize)) == 0 &&
           S[0] * S[1] * S[2] % (How.Count * WarpSize) == 0;
  }

  /// Whether shared memory would leave room for few of the joined threads.
  bool starvesOfWarps(unsigned Count) const {
    constexpr uint64_t MostBytesAThread = 160;
    uint64_t Bytes = 0;
    SharedLayout Layout(*F);
    for (Value *V : Layout.Variables)
      Bytes += V->Var->Ty->Size;
    return F->MaxThreads && Bytes * Count > MostBytesAThread * F->MaxThreads;
  }

  bool join() {
    constexpr double LeastGain = 0.3;
    constexpr unsigned MostRegistersInUse = 160;
    unsigned Axis = 0;
    F->Body->walk([&](Op &O) {
      if (O.is(Opcode::Geometry) && O.kind<Geometry>() <= Geometry::ThreadZ)
        Axis = std::max<unsigned>(Axis, O.Imm);
      Large.NeedsWholeRows |= O.isCollective() && !isBlockBarrier(O);
    });
    if (gainOfCoarsening(*F, Axis) < LeastGain)
      return false;
    // Neighbouring rows read and update the same elements. But if a warp has
    // several rows of staged values, those further apart share their banks.
    bool SharesBanks = Large.Shape[0] % WarpSize &&
                       F->any([](Op &O) { return O.Role == Role::Room; });
    for (unsigned Count : {4, 2}) {
      Coarsening How{Axis, Count, Large.Shape[Axis], Axis > 0 && !SharesBanks};
      if (!fitsShape(How) || (Count > 2 && starvesOfWarps(Count)))
        continue;
      Function *Joined = cloneFunction(*F);
      coarsenThreads(*Joined, How);
      Passes.check("join-threads", *Joined);
      Passes.pass("clean-up", cleanUp, *Joined);
      Passes.pass("merge-updates", mergeUpdates, *Joined);
      if (peakRegisters(*Joined) > MostRegistersInUse)
        continue;
      F = Joined;
      F->MaxThreads /= Count;
      Large.JoinedAxis = Axis;
      Large.Joined = Count;
      Large.LeastThreads = 2 * BusyThreads * Count;
      return true;
    }
    return false;
  }

  Function *F;
  PassRunner &Passes;
  const Options &Opts;
  emit::LargeKernel Large;
  bool Gains = false;
};

} // namespace

std::optional<emit::LargeKernel> makeLargeKernel(Function &Kernel,
                                                 llvm::ArrayRef<int64_t> Known,
                                                 PassRunner &Passes) {
  constexpr unsigned MostOps = 1500;
  const Options &Opts = Passes.Opts;
  // The launcher widens the adjoints of narrow reals for the other two only.
  if (!(Opts.Rows || Opts.Gather || Opts.Join) ||
      sizeOf(*Kernel.Body) > MostOps || Kernel.any([](Op &O) {
        return O.is(Opcode::Call) || O.is(Opcode::GridBarrier) ||
               (isAccess(O) && accessedType(O)->isNarrow());
      }))
    return std::nullopt;
  return LargeMaker(Kernel, Known, Passes).run();
}

} // namespace clad
