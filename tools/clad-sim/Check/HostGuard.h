//===- HostGuard.h - Catching the host's bad accesses ---------------------===//

#ifndef CLAD_SIM_CHECK_HOSTGUARD_H
#define CLAD_SIM_CHECK_HOSTGUARD_H

#include "Check/StreamOrder.h"
#include "Memory/AddressSpace.h"

#include <set>

namespace clad::sim {

/// Host code runs natively, so its accesses are seen only as page faults. The
/// pages of managed and pinned memory that pending work touches are protected
/// until the host has waited for it.
class HostGuard {
public:
  /// If \p IsExclusive, a kernel has all managed memory to itself.
  HostGuard(AddressSpace &Memory, const StreamOrder &Order, bool IsExclusive)
      : Memory(Memory), Order(Order), IsExclusive(IsExclusive) {}

  /// Lifts the protection while the simulator itself touches memory.
  class Pause {
  public:
    explicit Pause(HostGuard &Guard) : Guard(Guard) { Guard.lift(); }
    Pause(const Pause &) = delete;
    Pause &operator=(const Pause &) = delete;
    ~Pause() { Guard.apply(); }

  private:
    HostGuard &Guard;
  };

  /// These take effect when the current Pause ends.
  void watch(const Operation &Op);
  void watchOnlyPending();
  /// Kernels that do not use managed memory claim it only if it is global.
  void attach(uint64_t Base, bool IsGlobal);

  /// Reports the fault if the program is in error. Returns whether it was ours
  /// and the access can now be retried.
  bool handleFault(uint64_t Address);

private:
  struct Span {
    uint64_t Begin = UINT64_MAX, End = 0;
    bool Written = false;
  };

  bool isClaimed(const Allocation &A) const;
  void lift();
  void apply();
  void protectAll(bool Open);
  void checkAccess(AccessKind Kind, uint64_t Address, const char *Verb) const;

  AddressSpace &Memory;
  const StreamOrder &Order;
  bool IsExclusive;
  std::set<uint64_t> NotGlobal;
  /// By the address of the allocation.
  std::map<uint64_t, Span> Watched;
  std::set<uint64_t> ReadablePages;
  unsigned Pauses = 0;
};

} // namespace clad::sim

#endif // CLAD_SIM_CHECK_HOSTGUARD_H
