cmake_minimum_required(VERSION 3.21)

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/cmake")
include(CladCompiler)

# C is enabled only because LLVM's package configuration probes with it.
project(Clad VERSION 0.1.0 LANGUAGES C CXX)

option(CLAD_WERROR "Treat compiler warnings as errors" OFF)
option(CLAD_INCLUDE_TESTS "Build the unit tests and configure lit"
       ${PROJECT_IS_TOP_LEVEL})

include(CladLLVM)
include(CladCUDA)
include(CladOptions)
include(CladTargets)
include(CladDriverConfig)

set(subdirectories lib tools benchmark demos)
if(CLAD_INCLUDE_TESTS)
  enable_testing()
  list(APPEND subdirectories unittests test)
endif()
foreach(directory IN LISTS subdirectories)
  add_subdirectory(${directory})
endforeach()
