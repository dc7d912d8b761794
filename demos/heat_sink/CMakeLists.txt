cmake_minimum_required(VERSION 3.21)
project(HeatSink LANGUAGES CXX CUDA)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
find_package(CUDAToolkit REQUIRED)
find_package(Clad REQUIRED)

add_library(plate STATIC conduction.cu vectors.cu)
target_link_libraries(plate PUBLIC CUDA::cudart)

add_executable(heat_sink main.cpp)
target_link_libraries(heat_sink PRIVATE plate)
clad_whole_program(heat_sink)
