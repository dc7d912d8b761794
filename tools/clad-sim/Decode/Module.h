//===- Module.h - The device code of one translation unit -----------------===//

#ifndef CLAD_SIM_DECODE_MODULE_H
#define CLAD_SIM_DECODE_MODULE_H

#include "Decode/Instruction.h"
#include "Memory/AddressSpace.h"
#include "PTX/Fatbin.h"

namespace clad::sim {

struct SharedVariable {
  std::string_view Name;
  uint32_t Size = 0, Align = 1;
};

/// A kernel with everything that it can call decoded.
struct Kernel {
  const Function *Entry = nullptr;
  std::string Name;
  /// Where each shared slot lies in a block's buffer. Dynamic memory is last.
  std::map<unsigned, Slot> SharedLayout;
  uint32_t StaticSharedBytes = 0;
  /// Zero if unknown.
  unsigned Registers = 0;
  std::optional<uint32_t> DynamicSharedLimit;
};

class Module {
public:
  /// Parses \p Image and gives its variables memory. \p Seed picks which side
  /// of each divergent branch runs first. The managed variables are those of
  /// \p Twin, if another device has loaded the image already.
  Module(DeviceImage Image, AddressSpace &Memory, uint64_t Seed,
         unsigned Ordinal = 0, const Module *Twin = nullptr);
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;

  /// These return null if there is no such thing.
  Kernel *kernel(std::string_view Name);
  Allocation *variable(std::string_view Name) const;
  const ptx::Variable *sharedVariable(std::string_view Name) const;
  Function *function(std::string_view Name);
  const Function *functionAt(uint64_t Address) const;

  uint64_t takeAddress(Function &F);
  /// Gives \p V a shared slot, the same for every call.
  unsigned sharedSlot(const ptx::Variable &V, const Function *Owner);
  const SharedVariable &sharedAt(unsigned Slot) const { return Shared[Slot]; }

  uint32_t addSite(const Function &F, ptx::Location Where);
  /// As in "heat.cu:14 (PTX line 80)".
  std::string describeSite(uint32_t Site) const;

  unsigned arch() const { return Syntax.Arch; }
  uint64_t seed() const { return Seed; }
  /// Gives its own variables the values that they had at the start.
  void initializeVariables();

private:
  struct Site {
    const Function *In;
    ptx::Location Where;
  };

  std::set<unsigned> decodeReachable(Function &Entry);
  uint64_t addressOf(std::string_view Symbol);

  DeviceImage Image;
  ptx::Module Syntax;
  uint64_t Seed;
  unsigned Ordinal;
  std::vector<Function> Functions;
  std::unordered_map<std::string_view, Function *> FunctionsByName;
  std::set<Function *> AddressTaken;
  std::unordered_map<std::string_view, Allocation *> Variables;
  std::map<std::string_view, Kernel> Kernels;
  std::vector<SharedVariable> Shared;
  std::map<std::pair<const Function *, std::string_view>, unsigned> SharedSlots;
  std::vector<Site> Sites;
};

} // namespace clad::sim

#endif // CLAD_SIM_DECODE_MODULE_H
