//===- Instruction.h - The form in which PTX is executed ------------------===//

#ifndef CLAD_SIM_DECODE_INSTRUCTION_H
#define CLAD_SIM_DECODE_INSTRUCTION_H

#include "PTX/Parser.h"
#include "Support/Bits.h"
#include "Support/Half.h"

#include <set>

namespace clad::sim {

class Warp;
struct Function;
struct Instruction;

/// One register for a whole warp. A predicate is a lane mask in element 0.
struct alignas(32) Row : std::array<uint64_t, WarpSize> {};

/// A row of the running frame, or of the function's constants.
class Operand {
public:
  Operand() = default;
  static Operand makeRegister(uint32_t Index) {
    return Operand(Index << 1 | 1);
  }
  static Operand makeConstant(uint32_t Index) { return Operand(Index << 1); }
  /// The first two constants of every function.
  static Operand zero() { return makeConstant(0); }
  static Operand allOnes() { return makeConstant(1); }

  bool isRegister() const { return Code & 1; }
  uint32_t index() const { return Code >> 1; }

private:
  explicit Operand(uint32_t Code) : Code(Code) {}
  uint32_t Code = 0;
};

/// Generic addresses of the spaces that are not global memory. No host address
/// has these top bytes.
constexpr unsigned WindowShift = 56;
constexpr uint64_t windowOf(Space S) {
  bool Global = S == Space::Generic || S == Space::Global || S == Space::Const;
  return Global ? 0 : uint64_t(S) << WindowShift;
}
constexpr uint64_t FunctionWindow = uint64_t(NumSpaces) << WindowShift;

/// Each shared variable has a slot of the 32-bit shared address space to
/// itself, so that overrunning one never lands in another.
constexpr unsigned SharedSlotShift = 19;
constexpr unsigned DynamicSharedSlot = 1;
/// What the driver sets aside in each block, and cooperative groups use.
constexpr unsigned ReservedSharedSlot = 2;
constexpr unsigned ReservedSharedBytes = 1024;

enum class FenceScope : uint8_t { None, Block, Device };

struct Modifiers {
  Type To = Type::None, From = Type::None;
  Rounding Round = Rounding::Nearest;
  Space Home = Space::Generic;
  /// A fence that comes before the access.
  FenceScope Release = FenceScope::None;
  /// Which member of its family the instruction is; each has an enumeration.
  uint8_t Variant = 0;
  bool Flush = false, Saturate = false, Relu = false;
  /// The address is an offset into the running frame's local memory.
  bool InFrame = false;
  /// The access passes an argument, which a GPU would do in a register.
  bool IsArgument = false;
};

enum class Flow : uint8_t {
  Next,
  Branch,
  Switch,
  Call,
  Return,
  Exit,
  Trap,
  Collective, ///< Waits for the lanes in its last operand, then executes.
  Barrier
};

/// Lanes that take an edge wait at Rank; see rankBlocks().
struct Edge {
  uint32_t Target = 0, Rank = 0;
  bool IsBackEdge = false;
};

using Handler = void (*)(Warp &, const Instruction &, LaneMask);
using ScalarFunction = uint64_t (*)(const Modifiers &, uint64_t, uint64_t,
                                    uint64_t, uint64_t);

constexpr unsigned MaxOperands = 9;

struct Instruction {
  Handler Execute = nullptr;
  Operand Guard = Operand::allOnes();
  LaneMask GuardFlip = 0;
  Flow Kind = Flow::Next;
  /// 1 for the first instruction that a PTX statement became, else 0.
  uint8_t Weight = 0;
  uint8_t NumResults = 0, NumOperands = 0;
  /// Results, then sources. The unused ones read as zero.
  std::array<Operand, MaxOperands> Operands;
  Modifiers Mods;
  uint32_t Site = 0, Rank = 0;
  /// An address offset, or an index into one of the function's tables.
  uint64_t Immediate = 0;
  ScalarFunction Scalar = nullptr;
  Edge Taken, NotTaken;

  bool isGuarded() const { return Guard.isRegister(); }
  Operand source(unsigned N) const { return Operands[NumResults + N]; }
};

/// Part of a frame's local memory, or of a kernel's parameters.
struct Slot {
  uint32_t Offset = 0, Size = 0;
};

struct CallSite {
  /// Null if the first operand holds the address of the function.
  Function *Callee = nullptr;
  std::vector<Slot> Arguments, Results;
};

struct Function {
  const ptx::Function *Syntax = nullptr;

  std::vector<Instruction> Code;
  std::vector<Row> Constants;
  std::vector<std::vector<Edge>> SwitchTables;
  std::vector<CallSite> Calls;
  /// What to say if an instruction that could not be decoded is reached.
  std::vector<std::string> Errors;
  unsigned NumRows = 0;

  std::vector<Slot> Parameters, Results;
  uint32_t KernelParameterBytes = 0;
  uint32_t FrameBytes = 0, FrameAlign = 16;
  std::set<unsigned> SharedSlots;
};

} // namespace clad::sim

#endif // CLAD_SIM_DECODE_INSTRUCTION_H
