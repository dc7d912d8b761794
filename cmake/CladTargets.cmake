# Functions that declare this project's kinds of target.

# clad_add_library(<name> [USES_CLANG] SOURCES <file>... [LIBS <target>...])
#
# A part of the compiler. It sees LLVM's headers but does not link LLVM: inside
# the plugin a second copy of LLVM would clash with Clang's own. Executables add
# CladLLVM.
function(clad_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "USES_CLANG" "" "SOURCES;LIBS")
  add_library(${name} STATIC ${ARG_SOURCES})
  # Most of the time for one file goes to the headers and templates that all use.
  set_target_properties(${name} PROPERTIES ${CLAD_PLUGIN_PROPERTIES}
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
  target_include_directories(${name} PUBLIC "${PROJECT_SOURCE_DIR}/lib"
    "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(${name} PUBLIC CladLLVMHeaders ${ARG_LIBS})
  if(ARG_USES_CLANG)
    target_precompile_headers(${name} REUSE_FROM CladPrecompiledClang)
  else()
    target_precompile_headers(${name} REUSE_FROM CladPrecompiledLLVM)
  endif()
endfunction()

# clad_add_unittest(<name> SOURCES <file>... [LIBS <target>...])
#
# A GoogleTest executable, registered with CTest. GoogleTest supplies main().
function(clad_add_unittest name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBS")
  add_executable(${name} ${ARG_SOURCES})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/unittests")
  target_link_libraries(${name} PRIVATE
    ${ARG_LIBS} CladLLVM GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# clad_add_cuda_program(<name> SOURCES <file>... [OPTIONS <flag>...])
#
# A program that uses the plugin, in bin/<name>. It is compiled with the command
# that the documentation gives to users, so it also tests compiled.cfg. It is not a
# part of the default build.
function(clad_add_cuda_program name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;OPTIONS")
  set(driver "${CLAD_CLANG}" --config "${PROJECT_BINARY_DIR}/compiled.cfg")
  set(objects)
  foreach(source IN LISTS ARG_SOURCES)
    cmake_path(GET source STEM stem)
    cmake_path(ABSOLUTE_PATH source)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}-${stem}.o")
    add_custom_command(OUTPUT "${object}"
      COMMAND ${driver} -std=c++17 -O3 ${CLAD_WARNING_FLAGS} ${ARG_OPTIONS}
              -MD -MF "${object}.d" -c "${source}" -o "${object}"
      DEPENDS "${source}" "${PROJECT_BINARY_DIR}/clad.cfg" clad
      DEPFILE "${object}.d"
      COMMENT "Compiling ${stem} of ${name} with the plugin"
      VERBATIM)
    list(APPEND objects "${object}")
  endforeach()
  set(program "${PROJECT_BINARY_DIR}/bin/${name}")
  add_custom_command(OUTPUT "${program}"
    COMMAND ${driver} -pthread ${objects} -o "${program}"
    DEPENDS ${objects} "${CLAD_RUNTIME_OBJECT}" clad-runtime
    COMMENT "Linking ${name}"
    VERBATIM)
  add_custom_target(${name} DEPENDS "${program}")
endfunction()
