//===- Outputs.cuh - Listed objects that get new buffers --------*- C++ -*-===//
//
// After `out = f(x)`, a listed vector holds a buffer that the call allocated.
// The caller has put its seeds in the adjoint of the buffer that it held
// before, so they must move.
//
//===----------------------------------------------------------------------===//

#ifndef CLAD_RUNTIME_PROGRAM_OUTPUTS_CUH
#define CLAD_RUNTIME_PROGRAM_OUTPUTS_CUH

#include "clad/Runtime/Program/Transfers.cuh"

namespace clad::detail {

class replaced_outputs {
public:
  /// The pointer at \p cell is about to become \p fresh.
  void note(pointer_pair cell, char *fresh, cell_layout layout) {
    auto [known, is_first] = cells_.try_emplace(cell.primal);
    replacement &r = known->second;
    if (is_first) {
      std::memcpy(&r.old.primal, cell.primal, sizeof r.old.primal);
      std::memcpy(&r.old.shadow, cell.shadow, sizeof r.old.shadow);
    }
    r.fresh = fresh;
    r.layout = std::move(layout);
  }

  /// At the end of the forward sweep.
  cudaError_t move_seeds(program_context &context) const {
    std::set<char *> held;
    for (const auto &[cell, r] : cells_)
      held.insert(r.fresh);
    for (const auto &[cell, r] : cells_) {
      known_allocation *b = context.buffers.known(r.fresh);
      // The seeds of a buffer that has only changed hands stay with it.
      if (!b || !b->is_new || b->is_freed || b->base != r.fresh ||
          !r.old.is_listed() || (r.old.primal && held.count(r.old.primal)))
        continue;
      allocation seeds = allocation_if_any(r.old.shadow);
      if (seeds.base != r.old.shadow)
        continue;
      transfer_side from(r.fresh, r.fresh, 0);
      from.owner = b->whole;
      CLAD_DETAIL_TRY(transfer(context, {r.old.primal, r.old.shadow, 0}, from,
                               0, std::min(seeds.bytes, b->bytes), 1,
                               context.streams.current(), r.layout)
                          .reverse());
    }
    return cudaSuccess;
  }

private:
  struct replacement {
    pointer_pair old;
    char *fresh = nullptr;
    cell_layout layout = {};
  };
  std::map<char *, replacement> cells_;
};

} // namespace clad::detail

#endif // CLAD_RUNTIME_PROGRAM_OUTPUTS_CUH
