# The targets that projects use, however they got Clad. docs/installing.md
# describes them.

# Sets `result` to why the project's compilers cannot load the plugin, or to
# nothing. One of them may be GCC or nvcc, for files that make no requests.
function(_clad_check_compilers result)
  set(${result} "" PARENT_SCOPE)
  get_property(enabled GLOBAL PROPERTY ENABLED_LANGUAGES)
  set(has_clang OFF)
  foreach(language CUDA CXX)
    set(compiler CMAKE_${language}_COMPILER)
    if(NOT language IN_LIST enabled)
      # enable_language may come later.
      if(${compiler} MATCHES "clang")
        set(has_clang ON)
      endif()
    elseif(${compiler}_ID STREQUAL "Clang")
      if(NOT ${compiler}_VERSION MATCHES "^${CLAD_LLVM_MAJOR}\\.")
        set(wrong ${compiler})
        set(has_clang OFF)
        break()
      endif()
      set(has_clang ON)
    elseif(NOT wrong)
      set(wrong ${compiler})
    endif()
  endforeach()
  if(wrong AND NOT has_clang)
    string(CONCAT problem
      "Clad needs Clang ${CLAD_LLVM_MAJOR}, but ${wrong} is ${${wrong}_ID} "
      "${${wrong}_VERSION} (${${wrong}}). Configure a new build folder with "
      "-D${wrong}=clang++-${CLAD_LLVM_MAJOR}, or use clad_whole_program.")
    set(${result} "${problem}" PARENT_SCOPE)
  endif()
endfunction()

function(_clad_add_cuda_usage)
  if(CMAKE_CUDA_COMPILER_LOADED)
    target_compile_features(Clad::clad INTERFACE cuda_std_17)
  endif()
  if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "Clang")
    return()
  endif()
  set(options -Wno-unknown-cuda-version)

  # CUDA 13 keeps Thrust and CUB here, where only nvcc looks by itself.
  foreach(directory IN LISTS CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES)
    if(EXISTS "${directory}/cccl")
      target_include_directories(Clad::clad INTERFACE
        "$<$<COMPILE_LANGUAGE:CUDA>:${directory}/cccl>")
    endif()
  endforeach()

  # clad-sim reads the program's PTX, and stands in for the shared runtime.
  if(CLAD_FOR_SIMULATOR OR NOT DEFINED CLAD_FOR_SIMULATOR)
    # Relocatable code has no use for these.
    list(APPEND options --start-no-unused-arguments --cuda-include-ptx=all
         "SHELL:-Xcuda-fatbinary --compress=false" --end-no-unused-arguments)
    find_file(runtime libcudart.so
              PATHS ${CMAKE_CUDA_HOST_IMPLICIT_LINK_DIRECTORIES}
                    ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES}
              NO_DEFAULT_PATH NO_CACHE)
    set(chosen "$<BOOL:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>")
    if(runtime)
      target_link_libraries(Clad::clad INTERFACE "$<$<NOT:${chosen}>:${runtime}>")
    endif()
  endif()
  target_compile_options(Clad::clad INTERFACE
    "$<$<COMPILE_LANGUAGE:CUDA>:${options}>")

  # The project compiles it, so it has the project's toolkit and architectures.
  if(NOT TARGET clad-compiled-runtime)
    add_library(clad-compiled-runtime STATIC EXCLUDE_FROM_ALL
                "${Clad_INCLUDE_DIR}/clad/Runtime/Runtime.cu")
    set_target_properties(clad-compiled-runtime PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_link_libraries(clad-compiled-runtime PRIVATE Clad::clad)
  endif()
  target_link_libraries(Clad::runtime INTERFACE clad-compiled-runtime)
  target_compile_definitions(Clad::runtime INTERFACE CLAD_COMPILED_RUNTIME)
endfunction()

# Defines the targets for the binaries under `prefix` and the headers in
# `include`. They are visible in the folder `scope` and below.
function(_clad_import prefix include scope)
  set(Clad_INCLUDE_DIR "${include}" CACHE INTERNAL "Clad's headers")
  set(_clad_root "${prefix}" CACHE INTERNAL "Clad's binaries")
  if(TARGET Clad::clad)
    return()
  endif()
  if(NOT scope STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    set(visibility GLOBAL)
  endif()

  add_library(Clad::plugin MODULE IMPORTED ${visibility})
  set_target_properties(Clad::plugin PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/clad.so")
  add_executable(Clad::sim IMPORTED ${visibility})
  set_target_properties(Clad::sim PROPERTIES
    IMPORTED_LOCATION "${prefix}/bin/clad-sim")

  add_library(Clad::clad INTERFACE IMPORTED ${visibility})
  target_include_directories(Clad::clad INTERFACE "${include}")
  foreach(language CXX CUDA)
    target_compile_options(Clad::clad INTERFACE
      "$<$<COMPILE_LANG_AND_ID:${language},Clang>:-fplugin=${prefix}/lib/clad.so>")
  endforeach()
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(Clad::clad INTERFACE cxx_std_17)
  endif()
  add_library(Clad::runtime INTERFACE IMPORTED ${visibility})
  target_link_libraries(Clad::runtime INTERFACE Clad::clad)
  if(CMAKE_CUDA_COMPILER_LOADED)
    _clad_add_cuda_usage()
  else()
    cmake_language(DEFER DIRECTORY "${scope}" CALL _clad_add_cuda_usage)
  endif()
endfunction()
