# The steps of the build that run this file as a script.
if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  if(DEPFILE)
    # rustc lists more outputs than the bitcode, which Ninja rejects.
    file(STRINGS "${DEPFILE}" rule REGEX "\\.bc: " ENCODING UTF-8)
    file(WRITE "${DEPFILE}" "${rule}\n")
  else()
    # Sources include this, so that the build tool and ccache see a change.
    file(SHA256 "${BITCODE}" hash)
    file(WRITE "${HEADER}" "static_assert(sizeof \"${hash}\" != 0, \"\");\n")
  endif()
  return()
endif()

# clad_link_bitcode(<target> SOURCES <file>... [RUST_OPTIONS <flag>...]
#                   [C_OPTIONS <flag>...])
#
# Links and inlines the functions of Rust crates, C files and files of LLVM IR
# into the sources of <target>. docs/reference/foreign.md describes it.
function(clad_link_bitcode target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;RUST_OPTIONS;C_OPTIONS")
  if(ARG_UNPARSED_ARGUMENTS OR NOT ARG_SOURCES)
    message(FATAL_ERROR "clad_link_bitcode: expected a target and SOURCES")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.clad")
  file(MAKE_DIRECTORY "${folder}")
  foreach(source IN LISTS ARG_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source FILENAME name)
    # Files of different folders may have one name.
    string(SHA1 place "${source}")
    string(SUBSTRING "${place}" 0 8 place)
    set(stem "${folder}/${name}.${place}")
    set(bitcode "${stem}.bc")

    # Vectors would be the host's.
    if(name MATCHES "\\.rs$")
      find_program(CLAD_RUSTC rustc HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
      set(options ${ARG_RUST_OPTIONS})
      if(NOT options MATCHES "--edition")
        list(APPEND options --edition=2021)
      endif()
      set(command "${CLAD_RUSTC}" --crate-type=lib -Copt-level=3 -Cpanic=abort
                  -Ccodegen-units=1 -Cno-vectorize-loops -Cno-vectorize-slp
                  "--emit=llvm-bc=${bitcode},dep-info=${stem}.d" ${options}
                  "${source}"
          COMMAND "${CMAKE_COMMAND}" "-DDEPFILE=${stem}.d"
                  -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
    elseif(name MATCHES "\\.c$")
      clad_find_clang(clang)
      set(command "${clang}" -x c -O2 -fPIC -fno-vectorize -fno-slp-vectorize
                  -fno-math-errno -c -emit-llvm -o "${bitcode}"
                  -MD -MF "${stem}.d" ${ARG_C_OPTIONS} "${source}")
    elseif(name MATCHES "\\.(bc|ll)$")
      set(bitcode "${source}")
    else()
      message(FATAL_ERROR
        "clad_link_bitcode: ${name} is not a .rs, .c, .bc or .ll file")
    endif()
    if(NOT bitcode STREQUAL source)
      add_custom_command(OUTPUT "${bitcode}"
        COMMAND ${command}
        DEPENDS "${source}"
        DEPFILE "${stem}.d"
        COMMENT "Compiling ${name} to bitcode"
        VERBATIM)
    endif()

    add_custom_command(OUTPUT "${stem}.h"
      COMMAND "${CMAKE_COMMAND}" "-DBITCODE=${bitcode}" "-DHEADER=${stem}.h"
              -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      DEPENDS "${bitcode}"
      COMMENT "Hashing the bitcode of ${name}"
      VERBATIM)
    target_sources(${target} PRIVATE "${stem}.h")
    foreach(language CXX CUDA)
      set(is_clang "$<COMPILE_LANG_AND_ID:${language},Clang>")
      target_compile_options(${target} PRIVATE
        "$<${is_clang}:-fplugin-arg-clad--flink-bitcode=${bitcode}>"
        "$<${is_clang}:--include=${stem}.h>")
    endforeach()
  endforeach()
endfunction()
