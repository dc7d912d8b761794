//===- Links.h - Visible code for the links of lists and maps -------------===//

#ifndef CLAD_FRONTEND_MODELS_LINKS_H
#define CLAD_FRONTEND_MODELS_LINKS_H

#include "Frontend/Program.h"

namespace clad::frontend {

/// If \p F is a part of std::map, std::set or std::list that is compiled into
/// the library, the type of the nodes that it links.
clang::QualType linkedNode(const clang::FunctionDecl &F);

/// Whether \p F is a method of such a container, or of its iterator, whose
/// elements hold reals.
bool linksReals(Program &P, const clang::FunctionDecl &F);

/// Makes \p External, which calls \p F, call its twin in clad/Runtime/Links.h.
void replaceLink(Program &P, ir::Op &External, const clang::FunctionDecl &F);

} // namespace clad::frontend

#endif // CLAD_FRONTEND_MODELS_LINKS_H
