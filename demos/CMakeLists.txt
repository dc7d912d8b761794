clad_add_cuda_program(clad-demo SOURCES fit_oscillator.cu)
