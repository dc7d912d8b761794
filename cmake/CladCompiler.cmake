# Makes Clang 22 the default compiler. Must be included before project().
#
# A plugin loads only into the Clang release whose headers it was built with,
# and a machine's plain `clang++` is often an older one.

set(CLAD_LLVM_MAJOR 22)

# Sets `result` to the first Clang driver of the supported release.
function(clad_find_clang result)
  string(REPLACE ":" ";" directories "$ENV{PATH}")
  foreach(directory IN LISTS directories
                       ITEMS "/usr/lib/llvm-${CLAD_LLVM_MAJOR}/bin")
    foreach(name clang++-${CLAD_LLVM_MAJOR} clang++)
      execute_process(COMMAND "${directory}/${name}" -dumpversion
                      OUTPUT_VARIABLE version ERROR_QUIET)
      if(version MATCHES "^${CLAD_LLVM_MAJOR}\\.")
        set(${result} "${directory}/${name}" PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
  message(FATAL_ERROR
    "Clang ${CLAD_LLVM_MAJOR} was not found. Run `make`, which installs it, or "
    "pass -DCLAD_CLANG=<path to clang++>.")
endfunction()

if(NOT CLAD_CLANG)
  clad_find_clang(found_clang)
  set(CLAD_CLANG "${found_clang}" CACHE FILEPATH
      "The clang++ that loads the plugin" FORCE)
endif()

# The folder of the real executable, where LLVM's other tools are as well.
file(REAL_PATH "${CLAD_CLANG}" real_clang)
cmake_path(GET real_clang PARENT_PATH CLAD_CLANG_BIN_DIR)

if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_CXX_COMPILER "${CLAD_CLANG}")
endif()
if(NOT CMAKE_C_COMPILER AND NOT DEFINED ENV{CC})
  set(CMAKE_C_COMPILER "${CLAD_CLANG_BIN_DIR}/clang")
endif()
