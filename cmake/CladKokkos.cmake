# Finds Kokkos for its tests and its demo, and writes kokkos.cfg, the options of
# a program that uses it with the plugin. Kokkos_ROOT names an installation.
# Kokkos's own package is not used, as it insists on the compiler that built it.

find_path(CLAD_KOKKOS_INCLUDE_DIR Kokkos_Core.hpp
  HINTS ${Kokkos_ROOT} ENV Kokkos_ROOT
  PATH_SUFFIXES include include/kokkos include/trilinos kokkos trilinos)
find_library(CLAD_KOKKOS_LIBRARY NAMES kokkoscore trilinos_kokkoscore
  NAMES_PER_DIR HINTS ${Kokkos_ROOT} ENV Kokkos_ROOT PATH_SUFFIXES lib lib64)

set(CLAD_KOKKOS_CONFIG "${PROJECT_BINARY_DIR}/kokkos.cfg")
if(NOT CLAD_KOKKOS_INCLUDE_DIR OR NOT CLAD_KOKKOS_LIBRARY)
  message(STATUS "No Kokkos: its tests and its demo are left out")
  file(REMOVE "${CLAD_KOKKOS_CONFIG}")
  return()
endif()

file(STRINGS "${CLAD_KOKKOS_INCLUDE_DIR}/KokkosCore_config.h" back_ends
  REGEX "^#define KOKKOS_ENABLE_(CUDA|OPENMP)$")
cmake_path(GET CLAD_KOKKOS_LIBRARY PARENT_PATH folder)
# It records the standard that it was built for, which programs must use too.
file(STRINGS "${CLAD_KOKKOS_INCLUDE_DIR}/KokkosCore_config.h" newer
  REGEX "^#define KOKKOS_ENABLE_CXX2[0-9]$")
set(standard 17)
if(newer MATCHES "CXX(2[0-9])")
  set(standard ${CMAKE_MATCH_1})
endif()
set(options
  "-std=c++${standard}" "-isystem \"${CLAD_KOKKOS_INCLUDE_DIR}\""
  "\"$-Wl,${CLAD_KOKKOS_LIBRARY},-rpath,${folder}\"" "$-ldl")
if(back_ends MATCHES OPENMP)
  list(APPEND options "-fopenmp")
endif()
set(language "@plugin.cfg" "@kokkos-flags.cfg")
if(back_ends MATCHES CUDA)
  list(APPEND language "@cuda.cfg" "-xcuda")
  list(APPEND options "-DCLAD_KOKKOS_HAS_CUDA"
    "\"$-L${CLAD_CUDA_PATH}/lib64/stubs\"" "$-lcuda")
endif()
list(JOIN options "\n" options)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/kokkos-flags.cfg" CONTENT "@options@\n" @ONLY)
list(JOIN language "\n" language)
file(CONFIGURE OUTPUT "${CLAD_KOKKOS_CONFIG}" CONTENT "@language@\n" @ONLY)
