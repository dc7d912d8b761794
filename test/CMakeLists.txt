find_program(CLAD_LIT NAMES lit llvm-lit HINTS "${CLAD_CLANG_BIN_DIR}" REQUIRED)
find_path(CLAD_FILECHECK_DIR FileCheck
          HINTS "${CLAD_CLANG_BIN_DIR}" "${CLAD_CLANG_BIN_DIR}/../libexec/llvm"
          NO_DEFAULT_PATH REQUIRED)

set(lit_clang "${CLAD_CLANG}")
if(CLAD_ASAN)
  set(lit_clang "${PROJECT_BINARY_DIR}/bin/asan-clang")
  configure_file(support/asan-clang.in "${lit_clang}" @ONLY)
endif()
set(lit "${PROJECT_BINARY_DIR}/bin/clad-lit")
configure_file(support/clad-lit.in "${lit}" @ONLY)

add_custom_target(test-depends)
add_dependencies(test-depends clad clad-link clad-runtime clad-opt clad-sim clad-benchmark clad-demo
  clad-thrust-demo clad-wave-demo)

add_test(NAME lit COMMAND "${lit}" --verbose "${CMAKE_CURRENT_SOURCE_DIR}")
