cmake_minimum_required(VERSION 3.21)
project(Rod LANGUAGES CXX CUDA)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
find_package(CUDAToolkit REQUIRED)
find_package(Clad REQUIRED)

add_executable(fit main.cpp)
clad_whole_program(fit)
target_link_libraries(fit PRIVATE rod)

add_library(rod STATIC conduct.cu radiate.cu unrelated.cu)
target_include_directories(rod PUBLIC include PRIVATE wide)
target_link_libraries(rod PUBLIC CUDA::cudart PRIVATE losses)
set_source_files_properties(radiate.cu PROPERTIES COMPILE_DEFINITIONS "POWER=(1 + 3)")

add_library(losses STATIC losses.cpp)
target_include_directories(losses PRIVATE include narrow)
