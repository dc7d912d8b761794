add_subdirectory(clad-opt)
add_subdirectory(clad-sim)
add_subdirectory(plugin)
