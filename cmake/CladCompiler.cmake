# Makes Clang 22 the default compiler. Must be included before project().

include(package/CladClang)
clad_find_clang(found_clang)
set(CLAD_CLANG "${found_clang}" CACHE FILEPATH
    "The clang++ that loads the plugin" FORCE)

# The folder of the real executable, where LLVM's other tools are as well.
file(REAL_PATH "${CLAD_CLANG}" real_clang)
cmake_path(GET real_clang PARENT_PATH CLAD_CLANG_BIN_DIR)

# A build by pip names the compiler that built Python, which may not be there.
if(NOT CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX}))
  set(CMAKE_CXX_COMPILER "${CLAD_CLANG}")
endif()
if(NOT CMAKE_C_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CC}))
  set(CMAKE_C_COMPILER "${CLAD_CLANG_BIN_DIR}/clang")
endif()
