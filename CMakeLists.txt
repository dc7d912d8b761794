cmake_minimum_required(VERSION 3.21)

if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include("${CMAKE_CURRENT_SOURCE_DIR}/cmake/CladSubproject.cmake")
  return()
endif()

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/cmake")
include(CladCompiler)

# C is enabled only because LLVM's package configuration probes with it.
project(Clad VERSION 0.1.0 LANGUAGES C CXX)

option(CLAD_WERROR "Treat compiler warnings as errors" OFF)
option(CLAD_ASAN "Check the plugin and the tests' programs with ASan and UBSan" OFF)
option(CLAD_INCLUDE_TESTS "Build the unit tests and configure lit" ON)

include(CladLLVM)
include(CladCUDA)
include(CladOptions)
include(CladPrecompiled)
include(CladTargets)

set(subdirectories lib tools)
if(CLAD_CUDA_PATH)
  include(CladDriverConfig)
  list(APPEND subdirectories benchmark demos)
endif()
if(CLAD_INCLUDE_TESTS)
  enable_testing()
  list(APPEND subdirectories unittests test)
endif()
foreach(directory IN LISTS subdirectories)
  add_subdirectory(${directory})
endforeach()

include(CladInstall)
