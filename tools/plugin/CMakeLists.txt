# Clang's and LLVM's symbols come from the process that loads the plugin.
add_library(clad MODULE
  Consumer.cpp
  Entry.cpp
  Macros.cpp
  ManagedDecls.cpp
  ManagedLowering.cpp
  Plugin.cpp
  RegisterLimit.cpp
  Report.cpp
  Sides.cpp)
set_target_properties(clad PROPERTIES
  PREFIX ""
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(clad PRIVATE CladFrontend CladDriver)
