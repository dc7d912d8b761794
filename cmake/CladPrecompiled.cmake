# Precompiles the headers of LLVM and of Clang that most files use, which saves
# about half of the plugin's build.
# -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON does without.

# Of all that is linked into the plugin. Its precompiled headers must agree.
set(CLAD_PLUGIN_PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)

function(clad_precompile name)
  set(source "${PROJECT_BINARY_DIR}/Precompiled.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "")
  add_library(${name} OBJECT "${source}")
  set_target_properties(${name} PROPERTIES ${CLAD_PLUGIN_PROPERTIES})
  target_link_libraries(${name} PRIVATE CladLLVMHeaders)
  target_compile_options(${name} PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  target_precompile_headers(${name} PRIVATE ${ARGN})
endfunction()

set(llvm_headers
  <llvm/ADT/DenseSet.h>
  <llvm/ADT/MapVector.h>
  <llvm/ADT/STLExtras.h>
  <llvm/ADT/SetVector.h>
  <llvm/ADT/SmallPtrSet.h>
  <llvm/ADT/SparseBitVector.h>
  <llvm/ADT/StringExtras.h>
  <llvm/ADT/StringSet.h>
  <llvm/ADT/simple_ilist.h>
  <llvm/Support/FormatVariadic.h>
  <cmath> <deque> <map> <set>)
clad_precompile(CladPrecompiledLLVM ${llvm_headers})
clad_precompile(CladPrecompiledClang ${llvm_headers}
  <clang/AST/Attr.h>
  <clang/AST/RecordLayout.h>
  <clang/AST/StmtVisitor.h>
  <clang/Frontend/CompilerInstance.h>
  <clang/Lex/Preprocessor.h>
  <clang/Sema/Sema.h>)
