# Clad inside another project, through FetchContent or add_subdirectory.
#
# The plugin is a part of the compiler, so it gets a build of its own. The
# project's flags, such as a sanitizer's, would keep Clang from loading it.

include(ExternalProject)
file(GLOB modules "${CMAKE_CURRENT_LIST_DIR}/package/*.cmake")
foreach(module IN LISTS modules)
  include("${module}")
endforeach()

# A project that only generates source does not need Clang as its compiler.
if(NOT CLAD_GENERATOR_ONLY)
  _clad_check_compilers(problem)
  if(problem)
    _clad_require_clang("${problem}")
  endif()
endif()

clad_find_clang(clang)
set(arguments "-DCLAD_CLANG=${clang}" -DCLAD_INCLUDE_TESTS=OFF -DCMAKE_BUILD_TYPE=)
if(NOT CLAD_CUDA_PATH AND EXISTS "${CMAKE_CUDA_COMPILER_LIBRARY_ROOT}/include")
  set(CLAD_CUDA_PATH "${CMAKE_CUDA_COMPILER_LIBRARY_ROOT}")
endif()
foreach(variable CLAD_CUDA_PATH CLAD_CLANG_INCLUDE_DIR CLAD_WERROR LLVM_DIR
                 CMAKE_CXX_COMPILER_LAUNCHER CMAKE_MAKE_PROGRAM CMAKE_PREFIX_PATH)
  if(${variable})
    string(REPLACE ";" "|" value "${${variable}}")
    list(APPEND arguments "-D${variable}=${value}")
  endif()
endforeach()

string(REPLACE " Multi-Config" "" generator "${CMAKE_GENERATOR}")
set(build "${CMAKE_CURRENT_BINARY_DIR}/build")
# make shares its jobs with a command that is written so.
set(build_tool "${CMAKE_COMMAND}" --build . --target)
if(generator MATCHES "Makefiles")
  set(build_tool "$(MAKE)")
endif()
ExternalProject_Add(clad-toolchain
  SOURCE_DIR "${CMAKE_CURRENT_SOURCE_DIR}"
  BINARY_DIR "${build}"
  LIST_SEPARATOR |
  CONFIGURE_COMMAND
    "${CMAKE_COMMAND}" -E env --unset=CC --unset=CXX --unset=CFLAGS
    --unset=CXXFLAGS --unset=LDFLAGS --unset=CMAKE_TOOLCHAIN_FILE
    "${CMAKE_COMMAND}" -G "${generator}" ${arguments} <SOURCE_DIR>
  BUILD_COMMAND ${build_tool} clad-installed
  BUILD_ALWAYS ON
  BUILD_BYPRODUCTS "${build}/lib/clad.so" "${build}/bin/clad-link"
                   "${build}/bin/clad-sim"
  INSTALL_COMMAND ""
  USES_TERMINAL_BUILD ON
  EXCLUDE_FROM_ALL ON)

_clad_import("${build}" "${CMAKE_CURRENT_SOURCE_DIR}/include" "${CMAKE_SOURCE_DIR}")
foreach(target Clad::clad Clad::plugin Clad::sim)
  add_dependencies(${target} clad-toolchain)
endforeach()
