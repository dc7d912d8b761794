//===- Roles.h - Externals that host programs treat specially -------------===//

#ifndef CLAD_IR_ROLES_H
#define CLAD_IR_ROLES_H

#include "llvm/ADT/StringRef.h"

/// The values of Attributes::Role.
namespace clad::ir::role {

/// (kernel, the first eight operands of a Launch, array of the arguments'
/// addresses). It becomes a Launch once the kernel is known.
inline constexpr llvm::StringLiteral Launch = "launch";
/// (variable): gives its address on the device.
inline constexpr llvm::StringLiteral Symbol = "symbol";
/// It tells clad::detail::device_program of something, such as a free.
inline constexpr llvm::StringLiteral Runtime = "runtime";
/// (pointer): the same, of memory that has been registered.
inline constexpr llvm::StringLiteral Registered = "registered";
/// It may hand what it reads to any later code, as through a texture.
inline constexpr llvm::StringLiteral Escape = "escape";
/// It is a call of CUDA after which steps cannot be followed.
inline constexpr llvm::StringLiteral Refused = "refused";
/// It only walks or links the nodes of a standard container.
inline constexpr llvm::StringLiteral Link = "link";
/// It works on strings or streams, and stores no pointer to anything else.
inline constexpr llvm::StringLiteral Text = "text";
/// It does not return.
inline constexpr llvm::StringLiteral Exit = "exit";
/// It ends the forward sweep. The reverse may change what the GPU can reach.
inline constexpr llvm::StringLiteral Turn = "turn";
/// Of a Launch: its kernel follows pointers that were stored before the call.
inline constexpr llvm::StringLiteral Roaming = "roaming";
/// (arguments...): keeps alive what the custom derivatives of a call need.
inline constexpr llvm::StringLiteral Rule = "rule";

} // namespace clad::ir::role

#endif // CLAD_IR_ROLES_H
