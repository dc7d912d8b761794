//===- Module.cpp - The device code of one translation unit ---------------===//

#include "Decode/Module.h"

#include "Decode/Decoder.h"
#include "Support/Report.h"

#include <algorithm>

namespace clad::sim {

static MemoryKind kindOf(const ptx::Variable &V) {
  if (V.Managed)
    return MemoryKind::ManagedVariable;
  return V.Home == Space::Const ? MemoryKind::Constant : MemoryKind::Variable;
}

Module::Module(DeviceImage Source, AddressSpace &Memory, uint64_t Seed,
               unsigned Ordinal, const Module *Twin)
    : Image(std::move(Source)), Syntax(ptx::parseModule(Image.PTX)), Seed(Seed),
      Ordinal(Ordinal), Functions(Syntax.Functions.size()),
      Shared(ReservedSharedSlot) {
  Shared.push_back({"(reserved)", ReservedSharedBytes, 16});
  if (!Image.Error.empty())
    reportUnsupported(Image.Error);
  if (!Syntax.Error.empty())
    reportUnsupported(Syntax.Error);
  for (size_t I = 0; I < Functions.size(); ++I) {
    const ptx::Function &F = Syntax.Functions[I];
    Functions[I].Syntax = &F;
    Function *&Named = FunctionsByName[F.Name];
    if (!Named || !F.BodyText.empty())
      Named = &Functions[I];
  }
  for (const ptx::Variable &V : Syntax.Variables) {
    if (V.Home == Space::Shared || V.External)
      continue;
    Allocation *A = V.Managed && Twin
                        ? Twin->variable(V.Name)
                        : Memory.allocate(kindOf(V), V.Size,
                                          quote(demangle(V.Name)), Ordinal);
    if (!A)
      reportUnsupported("no memory for device variable " + quote(V.Name));
    if (!Variables.emplace(V.Name, A).second)
      reportUnsupported("the PTX defines " + quote(V.Name) + " twice");
  }
  initializeVariables();
}

uint64_t Module::addressOf(std::string_view Symbol) {
  if (const Allocation *A = variable(Symbol))
    return A->Base;
  if (Function *F = function(Symbol))
    return takeAddress(*F);
  reportUnsupported("an initializer refers to " + quote(Symbol) +
                    ", which its translation unit does not define");
}

void Module::initializeVariables() {
  for (const ptx::Variable &V : Syntax.Variables) {
    if (V.Home == Space::Shared || V.External ||
        variable(V.Name)->Ordinal != Ordinal)
      continue;
    uint8_t *Data = variable(V.Name)->Data;
    std::fill(std::copy(V.Bytes.begin(), V.Bytes.end(), Data), Data + V.Size,
              0);
    for (const ptx::Relocation &R : V.Relocations) {
      uint64_t Value = (addressOf(R.Symbol) + R.Addend) >> R.Shift;
      std::memcpy(Data + R.Offset, &Value, R.Size);
    }
  }
}

Allocation *Module::variable(std::string_view Name) const {
  auto Found = Variables.find(Name);
  return Found == Variables.end() ? nullptr : Found->second;
}

const ptx::Variable *Module::sharedVariable(std::string_view Name) const {
  for (const ptx::Variable &V : Syntax.Variables)
    if (V.Home == Space::Shared && V.Name == Name)
      return &V;
  return nullptr;
}

Function *Module::function(std::string_view Name) {
  auto Found = FunctionsByName.find(Name);
  return Found == FunctionsByName.end() ? nullptr : Found->second;
}

uint64_t Module::takeAddress(Function &F) {
  AddressTaken.insert(&F);
  return FunctionWindow + (&F - Functions.data());
}

const Function *Module::functionAt(uint64_t Address) const {
  uint64_t Index = Address - FunctionWindow;
  return Index < Functions.size() ? &Functions[Index] : nullptr;
}

unsigned Module::sharedSlot(const ptx::Variable &V, const Function *Owner) {
  if (V.External)
    return DynamicSharedSlot;
  auto [Entry, IsNew] = SharedSlots.try_emplace({Owner, V.Name}, Shared.size());
  if (IsNew)
    Shared.push_back({V.Name, uint32_t(V.Size), uint32_t(V.Align)});
  if (Shared.size() > size_t(1) << (32 - SharedSlotShift))
    reportUnsupported("too many shared variables in one translation unit");
  return Entry->second;
}

// Returns the shared slots that are used. An indirect call may reach any
// function whose address is taken, and decoding one may take more addresses.
std::set<unsigned> Module::decodeReachable(Function &Entry) {
  std::set<unsigned> Slots;
  std::set<Function *> Visited;
  std::vector<Function *> Work = {&Entry};
  bool CallsIndirectly = false;
  while (!Work.empty()) {
    Function &F = *Work.back();
    Work.pop_back();
    if (!Visited.insert(&F).second)
      continue;
    if (F.Code.empty() && !F.Syntax->BodyText.empty())
      decodeFunction(*this, F);
    Slots.insert(F.SharedSlots.begin(), F.SharedSlots.end());
    for (const CallSite &Call : F.Calls) {
      CallsIndirectly |= !Call.Callee;
      if (Call.Callee)
        Work.push_back(Call.Callee);
    }
    if (CallsIndirectly)
      std::set_difference(AddressTaken.begin(), AddressTaken.end(),
                          Visited.begin(), Visited.end(),
                          std::back_inserter(Work));
  }
  return Slots;
}

Kernel *Module::kernel(std::string_view Name) {
  if (auto Found = Kernels.find(Name); Found != Kernels.end())
    return &Found->second;
  Function *Entry = function(Name);
  if (!Entry || !Entry->Syntax->IsKernel || Entry->Syntax->BodyText.empty())
    return nullptr;
  Kernel &K = Kernels[Entry->Syntax->Name];
  K.Entry = Entry;
  K.Name = demangle(Name);
  if (auto Found = Image.Registers.find(Name); Found != Image.Registers.end())
    K.Registers = Found->second;

  std::set<unsigned> Used = decodeReachable(*Entry);
  Used.erase(DynamicSharedSlot);
  // Widest first, so that padding cannot push a kernel over the limit.
  std::vector<unsigned> Slots(Used.begin(), Used.end());
  std::sort(Slots.begin(), Slots.end(), [&](unsigned A, unsigned B) {
    return std::pair(Shared[B].Align, A) < std::pair(Shared[A].Align, B);
  });
  uint32_t End = 0;
  for (unsigned Index : Slots) {
    const SharedVariable &V = Shared[Index];
    if (Index != ReservedSharedSlot)
      K.StaticSharedBytes = alignTo(K.StaticSharedBytes, V.Align) + V.Size;
    K.SharedLayout[Index] = {End, V.Size};
    End = alignTo(End + V.Size, 16);
  }
  K.SharedLayout[DynamicSharedSlot] = {End, 0};
  return &K;
}

uint32_t Module::addSite(const Function &F, ptx::Location Where) {
  Sites.push_back({&F, Where});
  return Sites.size() - 1;
}

std::string Module::describeSite(uint32_t Index) const {
  const auto &[In, Where] = Sites[Index];
  auto Describe = [&](ptx::SourceLine Source) {
    auto File = Syntax.Files.find(Source.File);
    return std::string(File == Syntax.Files.end() ? "?" : File->second) +
           format(":%u", Source.Line);
  };
  std::string Text = format("PTX line %u", Where.PTXLine);
  if (Where.Source.Line)
    Text = Describe(Where.Source) + " (" + Text + ")";
  if (Where.InlinedAt.Line)
    Text += ", inlined at " + Describe(Where.InlinedAt);
  if (!In->Syntax->IsKernel)
    Text += " in " + quote(demangle(In->Syntax->Name));
  return Text;
}

} // namespace clad::sim
