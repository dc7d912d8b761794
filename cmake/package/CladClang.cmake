# A plugin loads only into the Clang release whose headers it was built with,
# and a machine's plain `clang++` is often an older one.

set(CLAD_LLVM_MAJOR 22 CACHE INTERNAL "The release of Clang that Clad is for")

# Sets `result` to a Clang driver of that release: CLAD_CLANG if it is set, or
# else the project's own compiler, or else the first that is installed.
function(clad_find_clang result)
  set(candidates ${CLAD_CLANG})
  if(NOT CLAD_CLANG)
    set(candidates ${CMAKE_CXX_COMPILER} ${CMAKE_CUDA_COMPILER})
    list(FILTER candidates INCLUDE REGEX "^/.*clang\\+\\+[^/]*$")
    string(REPLACE ":" ";" directories "$ENV{PATH}")
    foreach(directory IN LISTS directories
                         ITEMS "/usr/lib/llvm-${CLAD_LLVM_MAJOR}/bin")
      list(APPEND candidates "${directory}/clang++-${CLAD_LLVM_MAJOR}"
                             "${directory}/clang++")
    endforeach()
  endif()
  foreach(candidate IN LISTS candidates)
    execute_process(COMMAND "${candidate}" -dumpversion
                    OUTPUT_VARIABLE version ERROR_QUIET)
    if(version MATCHES "^${CLAD_LLVM_MAJOR}\\.")
      set(${result} "${candidate}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  if(CLAD_CLANG)
    message(FATAL_ERROR
      "Clad needs Clang ${CLAD_LLVM_MAJOR}, but CLAD_CLANG is ${CLAD_CLANG}.")
  endif()
  message(FATAL_ERROR
    "Clang ${CLAD_LLVM_MAJOR} was not found. Install it, as `make` does in "
    "Clad's checkout, or pass -DCLAD_CLANG=<path to clang++>.")
endfunction()
