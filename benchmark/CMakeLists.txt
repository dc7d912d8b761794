set(CLAD_BENCHMARK_KERNELS "" CACHE STRING
    "The kernels to build into clad-benchmark, as a list (default: all)")

if(CLAD_BENCHMARK_KERNELS)
  list(TRANSFORM CLAD_BENCHMARK_KERNELS REPLACE "(.+)" "kernels/\\1.cu"
       OUTPUT_VARIABLE kernels)
else()
  file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
endif()

clad_add_cuda_program(clad-benchmark
  SOURCES device_memory.cu main.cpp measure.cpp report.cpp ${kernels})
