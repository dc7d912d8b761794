//===- Ops.h - The instruction set, family by family ----------------------===//

#ifndef CLAD_SIM_OPS_OPS_H
#define CLAD_SIM_OPS_OPS_H

#include "Decode/Decoder.h"

namespace clad::sim {

/// Each returns false, having consumed nothing, if the statement is not one of
/// its own. Each file holds both the decoding and the meaning of its family.
bool decodeOperation(Decoder &D);
bool decodeAsyncCopy(Decoder &D);
bool decodeAtomic(Decoder &D);
bool decodeBitwise(Decoder &D);
bool decodeCollective(Decoder &D);
bool decodeComparison(Decoder &D);
bool decodeConversion(Decoder &D);
bool decodeFloat(Decoder &D);
bool decodeInteger(Decoder &D);
bool decodeMemory(Decoder &D);
bool decodeMove(Decoder &D);

/// These compute an operand into a temporary, ahead of the statement itself.
Operand emitNegation(Decoder &D, Operand Predicate);
Operand emitFrameAddress(Decoder &D, uint64_t Offset);
std::optional<Operand> emitSpecialRegister(Decoder &D, std::string_view Name);

enum class PredicateOp : uint8_t { And, Or, Xor };
Handler predicateLogic(PredicateOp Op);

void doNothing(Warp &W, const Instruction &I, LaneMask Lanes);
/// Stands for a statement that could not be decoded.
void reportUndecoded(Warp &W, const Instruction &I, LaneMask Lanes);

/// Takes .rn, .rz, .rm or .rp, and .ftz, .sat and .relu, into D.Mods.
void takeFloatModifiers(Decoder &D);
/// Takes the memory order, scope and cache hints of an access. Returns whether
/// it is a strong one, and sets D.Mods.Release.
bool takeMemoryModifiers(Decoder &D);
unsigned takeVectorLength(Decoder &D);

} // namespace clad::sim

#endif // CLAD_SIM_OPS_OPS_H
