# Finds the CUDA toolkit and chooses the GPU architecture.
#
#   CLAD_CUDA_PATH         the folder that Clang's --cuda-path takes
#   CLAD_CUDA_LIBRARY_DIR  the folder of libcudart.so
#   CLAD_CUDA_ARCH         for example sm_90
#   CLAD_HAS_CUBLAS        whether the toolkit has cuBLAS
#   CLAD_NCCL_PATH         the folder of include/nccl.h, if there is one
#   CladCUDAHeaders        the toolkit's headers, for host code
#
# FindCUDAToolkit is of no use here: it wants nvcc, which Clang does not need.

find_program(CLAD_PTXAS ptxas)
mark_as_advanced(CLAD_PTXAS)
if(CLAD_PTXAS)
  file(REAL_PATH "${CLAD_PTXAS}/../.." ptxas_prefix)
endif()
find_path(CLAD_CUDA_PATH nvvm/libdevice/libdevice.10.bc
          HINTS ENV CUDA_PATH ENV CUDA_HOME ${ptxas_prefix}
          PATHS /usr/local/cuda /opt/cuda
          NO_DEFAULT_PATH DOC "Root of the CUDA toolkit")
if(NOT CLAD_CUDA_PATH AND DEFINED CLAD_INCLUDE_TESTS AND NOT CLAD_INCLUDE_TESTS)
  message(STATUS "No CUDA toolkit was found: building without clad-sim")
  return()
elseif(NOT EXISTS "${CLAD_CUDA_PATH}/include/cuda_runtime.h")
  message(FATAL_ERROR
    "No CUDA toolkit was found. Run `make`, which installs one, or pass "
    "-DCLAD_CUDA_PATH=<folder>.")
endif()

find_path(CLAD_CUDA_LIBRARY_DIR libcudart.so
          HINTS "${CLAD_CUDA_PATH}/lib64" "${CLAD_CUDA_PATH}/lib"
          NO_DEFAULT_PATH REQUIRED)

set(CLAD_HAS_CUBLAS OFF)
if(EXISTS "${CLAD_CUDA_PATH}/include/cublas_v2.h" AND
   EXISTS "${CLAD_CUDA_LIBRARY_DIR}/libcublas.so")
  set(CLAD_HAS_CUBLAS ON)
endif()

find_path(CLAD_NCCL_PATH include/nccl.h HINTS "${CLAD_CUDA_PATH}" ENV NCCL_ROOT
          PATHS /usr NO_DEFAULT_PATH DOC "Root of NCCL")

add_library(CladCUDAHeaders INTERFACE)
target_include_directories(CladCUDAHeaders SYSTEM INTERFACE
  "${CLAD_CUDA_PATH}/include")

execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                OUTPUT_VARIABLE capabilities ERROR_QUIET)
set(default_arch sm_90)
if(capabilities MATCHES "^([0-9]+)\\.([0-9])")
  set(default_arch sm_${CMAKE_MATCH_1}${CMAKE_MATCH_2})
endif()
set(CLAD_CUDA_ARCH ${default_arch} CACHE STRING
    "GPU architecture of clad.cfg (default: the first GPU's, or sm_90)")

message(STATUS "Using CUDA in ${CLAD_CUDA_PATH}, for ${CLAD_CUDA_ARCH}")
