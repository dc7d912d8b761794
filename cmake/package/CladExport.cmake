# clad_export(<target> <source> [INCLUDE] [OPTIONS <flag>...])
#
# Exports the derivatives that <source> requests, and compiles them into
# <target> with the project's own compiler. With INCLUDE, a source of <target>
# includes them instead. docs/reference/export.md describes it.
function(clad_export target source)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "INCLUDE" "" "OPTIONS")
  if(ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "clad_export: unknown ${ARG_UNPARSED_ARGUMENTS}")
  endif()
  clad_find_clang(clang)
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET source STEM LAST_ONLY stem)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.clad")
  file(MAKE_DIRECTORY "${folder}")

  set(language CXX)
  set(output "${folder}/${stem}_derivatives.cpp")
  set(flags)
  if(source MATCHES "\\.cuh?$")
    set(language CUDA)
    set(output "${folder}/${stem}_derivatives.cu")
    list(APPEND flags -x cuda -Wno-unknown-cuda-version
                      "--cuda-path=${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}")
    foreach(directory IN LISTS CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES)
      list(APPEND flags "-isystem${directory}" "-isystem${directory}/cccl")
    endforeach()
    # What is exported for the oldest architecture suits the others.
    get_target_property(architectures ${target} CUDA_ARCHITECTURES)
    string(REGEX MATCHALL "[0-9]+" numbers "${architectures}")
    list(SORT numbers COMPARE NATURAL)
    list(APPEND numbers 75)
    list(GET numbers 0 oldest)
    list(APPEND flags --cuda-gpu-arch=sm_${oldest})
  endif()

  set(standard "$<TARGET_PROPERTY:${target},${language}_STANDARD>")
  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(macros "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  add_custom_command(OUTPUT "${output}"
    COMMAND "${clang}" -fsyntax-only "-fplugin=$<TARGET_FILE:Clad::plugin>"
            "-fplugin-arg-clad--fgenerate-source-file=${output}"
            "-I${Clad_INCLUDE_DIR}" ${flags}
            "-std=gnu++$<IF:$<VERSION_GREATER:${standard},17>,${standard},17>"
            "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>"
            "$<$<BOOL:${macros}>:-D$<JOIN:${macros},;-D>>"
            ${ARG_OPTIONS} -MD -MF "${output}.d" -MQ "${output}" "${source}"
    DEPENDS "${source}" "$<TARGET_FILE:Clad::plugin>"
    DEPFILE "${output}.d"
    COMMENT "Exporting the derivatives of ${stem}"
    COMMAND_EXPAND_LISTS VERBATIM)

  target_sources(${target} PRIVATE "${output}")
  string(TOLOWER "${language}_std_17" feature)
  target_compile_features(${target} PRIVATE ${feature})
  target_include_directories(${target} PRIVATE "${folder}" "${Clad_INCLUDE_DIR}")
  if(ARG_INCLUDE)
    set_source_files_properties("${output}" PROPERTIES HEADER_FILE_ONLY ON)
  endif()
endfunction()
