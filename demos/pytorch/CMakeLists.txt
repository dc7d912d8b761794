cmake_minimum_required(VERSION 3.21)
project(RmsNorm LANGUAGES CUDA)

find_package(Clad REQUIRED COMPONENTS Generator)

add_library(rms_norm MODULE rms_norm.cu)
set_target_properties(rms_norm PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
clad_export(rms_norm rms_norm.cu INCLUDE)
