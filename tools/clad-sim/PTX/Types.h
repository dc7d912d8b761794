//===- Types.h - PTX types and state spaces -------------------------------===//

#ifndef CLAD_SIM_PTX_TYPES_H
#define CLAD_SIM_PTX_TYPES_H

#include <cstdint>
#include <optional>
#include <string_view>

namespace clad::sim {

// clang-format off
enum class Type : uint8_t {
  None, Pred,
  B8, B16, B32, B64, B128,
  U8, U16, U32, U64,
  S8, S16, S32, S64,
  F16, F16x2, BF16, BF16x2, F32, F64
};
// clang-format on

enum class Space : uint8_t { Generic, Global, Shared, Local, Const, Param };
constexpr unsigned NumSpaces = 6;

/// Both take a name without its leading dot.
std::optional<Type> typeNamed(std::string_view Name);
std::optional<Space> spaceNamed(std::string_view Name);
const char *nameOf(Space S);

unsigned sizeOf(Type T);
inline unsigned bitsOf(Type T) { return 8 * sizeOf(T); }
inline bool isSigned(Type T) { return T >= Type::S8 && T <= Type::S64; }
inline bool isFloat(Type T) { return T >= Type::F16; }
inline bool isHalf(Type T) { return T >= Type::F16 && T <= Type::BF16x2; }
inline bool isPair(Type T) { return T == Type::F16x2 || T == Type::BF16x2; }
inline bool isInteger(Type T) {
  return T >= Type::B8 && T <= Type::S64 && T != Type::B128;
}

} // namespace clad::sim

#endif // CLAD_SIM_PTX_TYPES_H
