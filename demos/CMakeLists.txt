clad_add_cuda_program(clad-demo SOURCES fit_oscillator.cu)
clad_add_cuda_program(clad-wave-demo SOURCES wave_inversion.cu)
clad_add_cuda_program(clad-thrust-demo SOURCES logistic_regression.cu)

include(CladKokkos)
if(EXISTS "${CLAD_KOKKOS_CONFIG}")
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/kokkos_heat.cpp")
  set(program "${PROJECT_BINARY_DIR}/bin/clad-kokkos-demo")
  add_custom_command(OUTPUT "${program}"
    COMMAND "${CLAD_CLANG}" --config "${CLAD_KOKKOS_CONFIG}" -O3
            ${CLAD_WARNING_FLAGS} -MD -MF "${program}.d" "${source}" -o "${program}"
    DEPENDS "${source}" "${CLAD_KOKKOS_CONFIG}" clad
    DEPFILE "${program}.d"
    COMMENT "Compiling clad-kokkos-demo with the plugin"
    VERBATIM)
  add_custom_target(clad-kokkos-demo DEPENDS "${program}")
endif()
