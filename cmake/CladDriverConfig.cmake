# Writes the Clang configuration files that users and tests compile with.
#
#   cuda.cfg     CUDA programs that run both on a GPU and in clad-sim
#   plugin.cfg   the plugin and its headers, for plain C++
#   clad.cfg     both
#   compiled.cfg both, and links the compiled runtime
#   bin/clang++   the Clang that can load the plugin

# Clang 22 warns on every run about a toolkit later than CUDA 12.8, and its driver
# reads -Wno-unknown-cuda-version from the command line only, not from a
# configuration file. So the driver is given a view of the toolkit that states
# 12.8. Programs get the real headers; the only effect is PTX 8.7 instead of 8.8.
# Architectures that need PTX 8.8 keep the warning.
set(CLAD_CUDA_DRIVER_PATH "${CLAD_CUDA_PATH}")
file(STRINGS "${CLAD_CUDA_PATH}/include/cuda.h" version_line
     REGEX "^#define CUDA_VERSION [0-9]+")
string(REGEX MATCH "[0-9]+" cuda_version "${version_line}")
if(cuda_version GREATER_EQUAL 13000 AND CLAD_CUDA_ARCH MATCHES "^sm_7[02]$")
  message(FATAL_ERROR "CUDA 13 cannot target ${CLAD_CUDA_ARCH}; use CUDA 12.9.")
endif()
if(cuda_version GREATER 12080 AND CLAD_CUDA_ARCH MATCHES "^sm_(..|100|120)a?$")
  set(CLAD_CUDA_DRIVER_PATH "${PROJECT_BINARY_DIR}/cuda")
  file(CONFIGURE OUTPUT "${CLAD_CUDA_DRIVER_PATH}/include/cuda.h" CONTENT [[
#error "This file is for Clang's driver. Programs use @CLAD_CUDA_PATH@/include."
#define CUDA_VERSION 12080
]] @ONLY)
  foreach(directory bin nvvm)
    file(CREATE_LINK "${CLAD_CUDA_PATH}/${directory}"
                     "${CLAD_CUDA_DRIVER_PATH}/${directory}" SYMBOLIC)
  endforeach()
endif()

foreach(name cuda plugin clad compiled)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/${name}.cfg.in"
                 "${PROJECT_BINARY_DIR}/${name}.cfg" @ONLY)
endforeach()

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
file(CREATE_LINK "${CLAD_CLANG}" "${PROJECT_BINARY_DIR}/bin/clang++" SYMBOLIC)

set(source "${PROJECT_SOURCE_DIR}/include/clad/Runtime/Runtime.cu")
set(CLAD_RUNTIME_OBJECT "${PROJECT_BINARY_DIR}/lib/clad-runtime.o")
add_custom_command(OUTPUT "${CLAD_RUNTIME_OBJECT}"
  COMMAND "${CLAD_CLANG}" --config "${PROJECT_BINARY_DIR}/cuda.cfg" -std=c++17 -O2 -fPIC
          ${CLAD_WARNING_FLAGS} "-I${PROJECT_SOURCE_DIR}/include"
          -MD -MF "${CLAD_RUNTIME_OBJECT}.d" -c "${source}" -o "${CLAD_RUNTIME_OBJECT}"
  DEPENDS "${source}" "${PROJECT_BINARY_DIR}/cuda.cfg"
  DEPFILE "${CLAD_RUNTIME_OBJECT}.d"
  COMMENT "Compiling the runtime"
  VERBATIM)
add_custom_target(clad-runtime ALL DEPENDS "${CLAD_RUNTIME_OBJECT}")
