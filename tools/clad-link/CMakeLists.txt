add_executable(clad-link Flags.cpp Main.cpp Objects.cpp Programs.cpp)
set_target_properties(clad-link PROPERTIES UNITY_BUILD ON
  INSTALL_RPATH_USE_LINK_PATH ON)
# Clang has this library, so it is wherever the plugin can be used.
target_link_libraries(clad-link PRIVATE CladSupport CladLLVMHeaders LLVM)
