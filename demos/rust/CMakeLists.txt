cmake_minimum_required(VERSION 3.21)
project(RustLaw LANGUAGES CUDA)

find_package(Clad REQUIRED)

add_executable(fit_bar fit_bar.cu)
target_link_libraries(fit_bar PRIVATE Clad::clad)
clad_link_bitcode(fit_bar SOURCES voce.rs)
