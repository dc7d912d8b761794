# Clang's and LLVM's symbols come from the process that loads the plugin.
add_library(clad MODULE
  Checkpoints.cpp
  Consumer.cpp
  Entry.cpp
  Interject.cpp
  LeanRuntime.cpp
  Macros.cpp
  ManagedDecls.cpp
  ManagedLowering.cpp
  Plugin.cpp
  RegisterLimit.cpp
  Report.cpp
  Selection.cpp
  Sides.cpp
  Thunks.cpp)
set_source_files_properties(Plugin.cpp PROPERTIES
  COMPILE_DEFINITIONS CLAD_VERSION="${PROJECT_VERSION}")
set_target_properties(clad PROPERTIES
  PREFIX ""
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(clad PRIVATE CladFrontend CladDriver)
