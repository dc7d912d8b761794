//===- HostGuard.cpp - Catching the host's bad accesses -------------------===//

#include "Check/HostGuard.h"

#include "Support/Report.h"

#include <algorithm>
#include <sys/mman.h>

namespace clad::sim {

static uint64_t pageOf(uint64_t Address) {
  return Address - Address % hostPageSize();
}

bool HostGuard::isClaimed(const Allocation &A) const {
  return IsExclusive && A.isManaged() && !A.Freed && !NotGlobal.count(A.Base);
}

void HostGuard::attach(uint64_t Base, bool IsGlobal) {
  Pause Lifted(*this);
  NotGlobal.erase(Base);
  if (!IsGlobal)
    NotGlobal.insert(Base);
  watchOnlyPending();
}

void HostGuard::watch(const Operation &Op) {
  if (Op.IsKernel && IsExclusive)
    for (const auto &[Base, A] : Memory.allocations())
      if (isClaimed(A))
        Watched[Base] = {Base, Base + A.Size, true};
  for (AccessKind Kind : AccessKinds) {
    const Allocation *A = nullptr;
    for (const Footprint::Range &R : Op.Touched.ranges(Kind)) {
      if (!A || !A->contains(R.Begin))
        A = Memory.find(R.Begin);
      // A registered range shares its pages with the rest of the program.
      if (!A || !A->isHostVisible() || A->Kind == MemoryKind::Registered)
        continue;
      Span &S = Watched[A->Base];
      S = {std::min(S.Begin, pageOf(R.Begin)), std::max(S.End, R.End),
           S.Written || isWrite(Kind)};
    }
  }
}

void HostGuard::watchOnlyPending() {
  Watched.clear();
  Order.forEachPending([&](const Operation &Op) { watch(Op); });
}

void HostGuard::protectAll(bool Open) {
  ReadablePages.clear();
  for (const auto &[Base, S] : Watched) {
    int Closed = S.Written ? PROT_NONE : PROT_READ;
    if (Memory.find(Base))
      mprotect(toPointer(S.Begin), S.End - S.Begin,
               Open ? PROT_READ | PROT_WRITE : Closed);
  }
}

void HostGuard::lift() {
  if (Pauses++ == 0)
    protectAll(/*Open=*/true);
}

void HostGuard::apply() {
  if (--Pauses == 0)
    protectAll(/*Open=*/false);
}

void HostGuard::checkAccess(AccessKind Kind, uint64_t Address,
                            const char *Verb) const {
  Footprint Touched;
  Touched.add(Kind, Address, 1);
  if (std::optional<StreamOrder::Clash> Clash = Order.findClash(Touched))
    reportFault(
        format("data race between the host and the device\n  the host %s ",
               Verb) +
        Memory.describe(Address) +
        format("\n  without waiting for the %s\n  by ",
               nameOf(Clash->At.Theirs)) +
        Clash->With);
}

// A fault does not portably say whether it was a read or a write. So a page is
// first opened for reading, and a second fault on it must be a write. After an
// innocent access the page stays open until the next operation.
bool HostGuard::handleFault(uint64_t Address) {
  const Allocation *A = Memory.nearest(Address);
  if (!A || !Memory.isReserved(Address))
    return false;
  if (!A->isHostVisible())
    reportFault("host access to device memory\n  at " +
                Memory.describe(Address));
  if (A->Freed || Address - A->Base >= alignTo(A->Size, hostPageSize()))
    reportFault(
        std::string(A->Freed ? "use after free" : "out-of-bounds access") +
        " on the host\n  at " + Memory.describe(Address));
  auto Found = Watched.find(A->Base);
  if (Found == Watched.end())
    return true; // Another thread has waited in the meantime.
  Order.forEachPending([&](const Operation &Op) {
    if (Op.IsKernel && isClaimed(*A))
      reportFault(
          "host access to managed memory while a kernel may be running\n  at " +
          Memory.describe(Address) + "\n  without waiting for " +
          Op.Description);
  });
  uint64_t Page = pageOf(Address);
  bool IsWrite = !Found->second.Written || !ReadablePages.insert(Page).second;
  checkAccess(IsWrite ? AccessKind::Write : AccessKind::Read, Address,
              IsWrite ? "writes" : "accesses");
  return !mprotect(toPointer(Page), hostPageSize(),
                   IsWrite ? PROT_READ | PROT_WRITE : PROT_READ);
}

} // namespace clad::sim
