# Language level, warnings, optimisation and output folders of the whole build.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

set(CLAD_WARNING_FLAGS -Wall -Wextra)
if(CLAD_WERROR)
  list(APPEND CLAD_WARNING_FLAGS -Werror)
endif()
add_compile_options(${CLAD_WARNING_FLAGS})

# Without a build type: quick to compile, quick enough to run, assertions on.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
endif()

find_program(CLAD_CCACHE ccache)
if(CLAD_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # Otherwise ccache keeps nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_SLOPPINESS=pch_defines,time_macros "${CLAD_CCACHE}")
endif()
