# libFuzzer programs, which `make fuzz` builds and runs. Each compiles its own,
# instrumented copy of the sources that it tests.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

function(clad_add_fuzzer name source)
  add_library(${name}-parts OBJECT EXCLUDE_FROM_ALL)
  set_target_properties(${name}-parts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  foreach(library IN LISTS ARGN)
    get_target_property(folder ${library} SOURCE_DIR)
    get_target_property(sources ${library} SOURCES)
    list(TRANSFORM sources PREPEND "${folder}/")
    target_sources(${name}-parts PRIVATE ${sources})
    target_include_directories(${name}-parts PUBLIC
      "$<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>")
  endforeach()
  set(flags -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr,function
            -fno-sanitize-recover=all -gline-tables-only)
  target_compile_options(${name}-parts PUBLIC ${flags})
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE ${name}-parts)
  target_link_options(${name} PRIVATE ${flags})
endfunction()

clad_add_fuzzer(clad-ir-fuzzer IRFuzzer.cpp CladIR)
target_link_libraries(clad-ir-fuzzer-parts PUBLIC CladLLVM)

clad_add_fuzzer(clad-ptx-fuzzer PTXFuzzer.cpp CladSimCore CladSimSupport)
target_link_libraries(clad-ptx-fuzzer PRIVATE ${CMAKE_DL_LIBS})
target_link_options(clad-ptx-fuzzer PRIVATE LINKER:--wrap=_Exit)
