# Finds the LLVM and Clang development files that belong to CLAD_CLANG.
#
#   CladLLVMHeaders  LLVM's and Clang's headers, with matching flags
#   CladLLVM         the same, plus the Support library

cmake_path(GET CLAD_CLANG_BIN_DIR PARENT_PATH llvm_prefix)
find_package(LLVM REQUIRED CONFIG HINTS "${llvm_prefix}/lib/cmake/llvm")
if(NOT LLVM_VERSION_MAJOR EQUAL CLAD_LLVM_MAJOR)
  message(FATAL_ERROR
    "LLVM ${CLAD_LLVM_MAJOR} is required, but ${LLVM_DIR} has "
    "${LLVM_PACKAGE_VERSION}. Install llvm-${CLAD_LLVM_MAJOR}-dev, or pass "
    "-DLLVM_DIR=<folder of LLVMConfig.cmake>.")
endif()
message(STATUS "Using LLVM ${LLVM_PACKAGE_VERSION} and ${CLAD_CLANG}")

# Only Clang's headers are needed, as the plugin takes its symbols from the
# process that loads it. ClangConfig.cmake would demand every Clang library and
# tool as well.
find_path(CLAD_CLANG_INCLUDE_DIR clang/Frontend/FrontendPluginRegistry.h
          HINTS ${LLVM_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT CLAD_CLANG_INCLUDE_DIR)
  message(FATAL_ERROR
    "Clang's headers are not in ${LLVM_INCLUDE_DIRS}. Install "
    "libclang-${CLAD_LLVM_MAJOR}-dev, or pass -DCLAD_CLANG_INCLUDE_DIR=<folder>.")
endif()

add_library(CladLLVMHeaders INTERFACE)
target_include_directories(CladLLVMHeaders SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${CLAD_CLANG_INCLUDE_DIR})
separate_arguments(llvm_definitions NATIVE_COMMAND "${LLVM_DEFINITIONS}")
target_compile_options(CladLLVMHeaders INTERFACE ${llvm_definitions})
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(CladLLVMHeaders INTERFACE -fno-rtti)
endif()

add_library(CladLLVM INTERFACE)
target_link_libraries(CladLLVM INTERFACE CladLLVMHeaders LLVMSupport)

# Every part of the compiler uses these headers, and the simulator does not.
if(CLAD_ASAN)
  set(checks -fsanitize=address,undefined -fno-sanitize=vptr,function
             -fno-sanitize-recover=all -gline-tables-only)
  target_compile_options(CladLLVMHeaders INTERFACE ${checks})
  target_link_options(CladLLVMHeaders INTERFACE ${checks})
endif()
