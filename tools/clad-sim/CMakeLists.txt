# The simulator needs neither LLVM nor the plugin, so it also builds by itself.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.21)
  project(CladSim LANGUAGES CXX)
  list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/../../cmake")
  include(CladCUDA)
  include(CladOptions)
endif()

include(CheckCXXSourceRuns)
check_cxx_source_runs([[
  int main() {
    return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"));
  }]] CLAD_SIM_HOST_HAS_AVX2)
option(CLAD_SIM_AVX2 "Let clad-sim use AVX2 and FMA" ${CLAD_SIM_HOST_HAS_AVX2})

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)

add_library(CladSimSupport STATIC
  Support/Elf.cpp
  Support/Half.cpp
  Support/Options.cpp
  Support/Report.cpp)
target_include_directories(CladSimSupport PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")

set(hot_sources
  Check/HappensBefore.cpp
  Check/Shadow.cpp
  Exec/Block.cpp
  Exec/MemoryPort.cpp
  Exec/Warp.cpp
  Memory/AddressSpace.cpp
  Ops/Atomic.cpp
  Ops/Bitwise.cpp
  Ops/Collective.cpp
  Ops/Compare.cpp
  Ops/Convert.cpp
  Ops/Float.cpp
  Ops/Integer.cpp
  Ops/Lanewise.cpp
  Ops/Memory.cpp
  Ops/Move.cpp)
add_library(CladSimCore STATIC
  ${hot_sources}
  Check/Footprint.cpp
  Check/HostGuard.cpp
  Check/StreamOrder.cpp
  Decode/Blocks.cpp
  Decode/Decoder.cpp
  Decode/Module.cpp
  Decode/Registers.cpp
  Exec/Builtins.cpp
  Exec/Launch.cpp
  Exec/Stats.cpp
  Ops/AsyncCopy.cpp
  Ops/Ops.cpp
  PTX/Fatbin.cpp
  PTX/Lexer.cpp
  PTX/Parser.cpp
  PTX/Types.cpp)
target_link_libraries(CladSimCore PUBLIC CladSimSupport ${CMAKE_DL_LIBS})
# PTX says where a multiply and an add are fused; the host compiler must not.
target_compile_options(CladSimCore PRIVATE -ffp-contract=off -fno-math-errno)
# Most of the test suite's time is spent here, and the lane loops need the
# vectoriser.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O3)
endif()
if(CLAD_SIM_AVX2)
  target_compile_options(CladSimCore PRIVATE -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
endif()

# A library that takes the name and the symbol version, if any, of the file
# `library`, so that this is never loaded, and defines each of its functions that
# start with `prefix`.
function(clad_sim_library target output library prefix)
  get_filename_component(real "${library}" NAME_WE)
  execute_process(COMMAND "${CMAKE_NM}" -D --defined-only "${library}"
    OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${CMAKE_READELF}" -d "${library}"
    OUTPUT_VARIABLE dynamic COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "${real}\\.so\\.[0-9]+" version "${symbols}")
  string(REGEX MATCH "${real}\\.so\\.[0-9]+" soname "${dynamic}")
  string(REGEX MATCHALL " [TW] _*${prefix}[A-Za-z0-9_]+" functions "${symbols}")
  if(NOT soname OR NOT functions)
    message(FATAL_ERROR "Cannot list the functions of ${library}")
  endif()
  list(TRANSFORM functions REPLACE " . (.+)" "CLAD_RUNTIME_FUNCTION(\\1)\n")
  list(JOIN functions "" functions)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${real}")
  file(CONFIGURE OUTPUT "${folder}/RuntimeFunctions.inc" CONTENT "${functions}")
  file(CONFIGURE OUTPUT "${folder}/exports.map"
       CONTENT "${version} { global: ${prefix}*; __${prefix}*; local: *; };\n")

  add_library(${target} MODULE ${ARGN} Runtime/Unsupported.cpp)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${output})
  target_include_directories(${target} SYSTEM PRIVATE "${folder}")
  target_link_libraries(${target} PRIVATE CladSimCore CladCUDAHeaders)
  target_link_options(${target} PRIVATE
    "LINKER:-soname,${soname}" "LINKER:--version-script=${folder}/exports.map")
  add_dependencies(clad-sim ${target})
endfunction()

set_target_properties(CladSimSupport CladSimCore PROPERTIES UNITY_BUILD ON)

add_executable(clad-sim Launcher.cpp)
target_link_libraries(clad-sim PRIVATE CladSimSupport)
target_compile_definitions(clad-sim PRIVATE
  $<$<BOOL:${CLAD_SIM_AVX2}>:CLAD_SIM_AVX2>)

clad_sim_library(CladSimRuntime clad-sim
  "${CLAD_CUDA_LIBRARY_DIR}/libcudart.so" cuda
  Runtime/Capture.cpp
  Runtime/CopyAPI.cpp
  Runtime/Device.cpp
  Runtime/DeviceAPI.cpp
  Runtime/ErrorAPI.cpp
  Runtime/GraphAPI.cpp
  Runtime/LaunchAPI.cpp
  Runtime/LibraryAPI.cpp
  Runtime/MemoryAPI.cpp
  Runtime/PoolAPI.cpp
  Runtime/StreamAPI.cpp)
if(CLAD_HAS_CUBLAS)
  clad_sim_library(CladSimBlas clad-sim-blas
    "${CLAD_CUDA_LIBRARY_DIR}/libcublas.so" cublas Blas/Blas.cpp)
endif()
if(CLAD_NCCL_PATH)
  find_library(CLAD_NCCL_LIBRARY nccl HINTS "${CLAD_NCCL_PATH}" PATH_SUFFIXES lib64 lib)
endif()
if(CLAD_NCCL_LIBRARY)
  clad_sim_library(CladSimNccl clad-sim-nccl "${CLAD_NCCL_LIBRARY}" nccl
    Nccl/Nccl.cpp Nccl/Post.cpp)
  # Not -I, which would put /usr/include before the standard library's folders.
  target_compile_options(CladSimNccl PRIVATE "-idirafter${CLAD_NCCL_PATH}/include")
endif()
