//===- Types.cpp - PTX types and state spaces -----------------------------===//

#include "PTX/Types.h"

#include <iterator>

namespace clad::sim {
namespace {

struct TypeInfo {
  std::string_view Name;
  unsigned Size;
};

// Both tables are in the order of their enumerations.
constexpr TypeInfo Types[] = {
    {"", 0},    {"pred", 0},  {"b8", 1},   {"b16", 2},    {"b32", 4},
    {"b64", 8}, {"b128", 16}, {"u8", 1},   {"u16", 2},    {"u32", 4},
    {"u64", 8}, {"s8", 1},    {"s16", 2},  {"s32", 4},    {"s64", 8},
    {"f16", 2}, {"f16x2", 4}, {"bf16", 2}, {"bf16x2", 4}, {"f32", 4},
    {"f64", 8}};
constexpr const char *Spaces[] = {"generic", "global", "shared",
                                  "local",   "const",  "param"};

} // namespace

std::optional<Type> typeNamed(std::string_view Name) {
  for (size_t I = 1; I < std::size(Types); ++I)
    if (Types[I].Name == Name)
      return Type(I);
  return std::nullopt;
}

std::optional<Space> spaceNamed(std::string_view Name) {
  // Without clusters, "shared::cta" and the like mean the plain space.
  Name = Name.substr(0, Name.find("::"));
  for (size_t I = 1; I < std::size(Spaces); ++I)
    if (Spaces[I] == Name)
      return Space(I);
  return std::nullopt;
}

const char *nameOf(Space S) { return Spaces[unsigned(S)]; }

unsigned sizeOf(Type T) { return Types[unsigned(T)].Size; }

} // namespace clad::sim
