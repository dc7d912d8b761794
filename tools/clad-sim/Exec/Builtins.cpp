//===- Builtins.cpp - The functions that the driver supplies --------------===//

#include "Exec/Builtins.h"

#include "Exec/MemoryPort.h"
#include "Support/Report.h"

#include <cstdio>

namespace clad::sim {
namespace {

std::string readString(uint64_t Address, const DeviceReader &Read) {
  if (!Address)
    return "(null)";
  std::string Text;
  while (char C = char(Read(Address + Text.size(), 1)))
    Text += C;
  return Text;
}

/// One lane's call.
class Invocation {
public:
  Invocation(Warp &W, const Instruction &I, unsigned Lane)
      : W(W), I(I), Lane(Lane), Site(W.frame().Callee->Calls[I.Immediate]) {}

  void print() {
    unsigned Count = 0;
    std::string Text =
        formatDeviceText(argument(0), argument(1), reader(), Count);
    std::fwrite(Text.data(), 1, Text.size(), stdout);
    setResult(Count);
  }

  void failAssertion() {
    DeviceReader Read = reader();
    sim::print(readString(argument(1), Read) +
               format(":%u: ", unsigned(argument(2))) +
               readString(argument(3), Read) + ": " + W.describe(Lane, I) +
               ": Assertion `" + readString(argument(0), Read) + "` failed.\n");
    W.launch().fail(Outcome::AssertionFailed);
  }

  void allocate() {
    AddressSpace &Memory = W.launch().memory();
    uint64_t Limit = W.launch().config().HeapBytes;
    uint64_t Size = argument(0);
    const Allocation *A = nullptr;
    unsigned Ordinal = W.launch().config().Ordinal;
    if (Size <= Limit &&
        Memory.bytesInUse(MemoryKind::Heap, Ordinal) <= Limit - Size)
      A = Memory.allocate(MemoryKind::Heap, Size, "from malloc", Ordinal);
    setResult(A ? A->Base : 0);
  }

  void deallocate() {
    AddressSpace &Memory = W.launch().memory();
    uint64_t Address = argument(0);
    Allocation *A = Memory.find(Address);
    if (A && A->Base == Address && A->Kind == MemoryKind::Heap)
      Memory.release(*A);
    else if (Address)
      W.fault("invalid free of " + Memory.describe(Address), Lane, I);
  }

private:
  uint8_t *bytesOf(Slot S) {
    return W.local(Lane) + W.frame().LocalBase + S.Offset;
  }

  uint64_t argument(size_t N) {
    if (N >= Site.Arguments.size())
      W.fault("call with too few arguments", Lane, I);
    uint64_t Value = 0;
    std::memcpy(&Value, bytesOf(Site.Arguments[N]),
                std::min(Site.Arguments[N].Size, 8U));
    return Value;
  }

  void setResult(uint64_t Value) {
    for (Slot S : Site.Results)
      std::memcpy(bytesOf(S), &Value, std::min(S.Size, 8U));
  }

  DeviceReader reader() {
    return [this](uint64_t Address, unsigned Size) {
      Window In = findWindow(W, I, {Lane, Address, Size, AccessKind::Read});
      uint64_t Value = 0;
      std::memcpy(&Value, In.Data + Lane * In.LaneStride + (Address - In.Base),
                  Size);
      return Value;
    };
  }

  Warp &W;
  const Instruction &I;
  unsigned Lane;
  const CallSite &Site;
};

} // namespace

std::string formatDeviceText(uint64_t Format, uint64_t Arguments,
                             const DeviceReader &Read, unsigned &Count) {
  auto Next = [&](unsigned Size) {
    ++Count;
    Arguments = alignTo(Arguments, Size) + Size;
    return Read(Arguments - Size, Size);
  };
  auto IsOneOf = [](char C, std::string_view Set) {
    return Set.find(C) != Set.npos;
  };
  const std::string Pattern = readString(Format, Read);
  std::string Text;
  for (size_t At = 0; At < Pattern.size(); ++At) {
    if (Pattern[At] != '%') {
      Text += Pattern[At];
      continue;
    }
    std::string Spec = "%";
    bool Wide = false;
    while (IsOneOf(Pattern[++At], "-+ #0123456789.*hlzjt")) {
      if (IsOneOf(Pattern[At], "lzjt"))
        Wide = true;
      else if (Pattern[At] == '*')
        Spec += std::to_string(int32_t(Next(4)));
      else
        Spec += Pattern[At];
    }
    char Conversion = Pattern[At];
    if (Wide && IsOneOf(Conversion, "diouxX"))
      Text += format((Spec + 'l' + Conversion).c_str(), Next(8));
    else if (IsOneOf(Conversion, "cdiouxX"))
      Text += format((Spec + Conversion).c_str(), uint32_t(Next(4)));
    else if (IsOneOf(Conversion, "aAeEfFgG"))
      Text += format((Spec + Conversion).c_str(), fromBits<double>(Next(8)));
    else if (Conversion == 'p')
      Text +=
          format((Spec + 'p').c_str(), static_cast<void *>(toPointer(Next(8))));
    else if (Conversion == 's')
      Text += format((Spec + 's').c_str(), readString(Next(8), Read).c_str());
    else
      Text += Conversion == '%' || !Conversion ? Spec : Spec + Conversion;
  }
  return Text;
}

void callBuiltin(Warp &W, const Function &Callee, const Instruction &I,
                 LaneMask Lanes) {
  static const std::map<std::string_view, void (Invocation::*)()> Builtins = {
      {"vprintf", &Invocation::print},
      {"__assertfail", &Invocation::failAssertion},
      {"malloc", &Invocation::allocate},
      {"free", &Invocation::deallocate}};
  auto Found = Builtins.find(Callee.Syntax->Name);
  if (Found == Builtins.end())
    reportUnsupported("call to " + quote(demangle(Callee.Syntax->Name)) +
                      ", which has no body in this translation unit,\n  by " +
                      W.describe(firstLane(Lanes), I));
  for (unsigned Lane : LanesOf(Lanes))
    if (!W.launch().hasFailed())
      (Invocation(W, I, Lane).*Found->second)();
}

} // namespace clad::sim
