add_executable(clad-opt Main.cpp)
target_link_libraries(clad-opt PRIVATE CladDriver CladLLVM)
