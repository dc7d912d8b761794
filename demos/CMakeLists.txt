clad_add_cuda_program(clad-demo SOURCES fit_oscillator.cu)
clad_add_cuda_program(clad-wave-demo SOURCES wave_inversion.cu)
clad_add_cuda_program(clad-thrust-demo SOURCES logistic_regression.cu)
