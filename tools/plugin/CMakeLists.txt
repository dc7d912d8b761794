# Clang's and LLVM's symbols come from the process that loads the plugin.
add_library(clad MODULE
  Bitcode.cpp
  CcclGuides.cpp
  Checkpoints.cpp
  Consumer.cpp
  Entry.cpp
  Files/Isolation.cpp
  Files/OtherFiles.cpp
  Files/Reach.cpp
  Files/Transcript.cpp
  HeaderShield.cpp
  HostDeviceConsistency.cpp
  Interject.cpp
  LeanRuntime.cpp
  Macros.cpp
  ManagedDecls.cpp
  ManagedLowering.cpp
  Nested.cpp
  OverlapFolding.cpp
  Plugin.cpp
  Predefines.cpp
  RegisterLimit.cpp
  Signature.cpp
  Thunks.cpp
  VersionCheck.cpp)
set_source_files_properties(Plugin.cpp PROPERTIES
  COMPILE_DEFINITIONS CLAD_VERSION="${PROJECT_VERSION}")
set_target_properties(clad PROPERTIES PREFIX "" UNITY_BUILD ON
  ${CLAD_PLUGIN_PROPERTIES})
target_precompile_headers(clad REUSE_FROM CladPrecompiledClang)
# These use the names of LLVM's IR, and the others those of Clang's.
set_source_files_properties(Bitcode.cpp ManagedLowering.cpp OverlapFolding.cpp
  RegisterLimit.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(VersionCheck.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(clad PRIVATE .)
target_link_libraries(clad PRIVATE CladExport CladFrontend CladDriver)

# So that another Clang can load it far enough to run VersionCheck.cpp.
add_executable(clad-weaken Weaken.cpp)
set_target_properties(clad-weaken PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_custom_command(TARGET clad POST_BUILD
  COMMAND clad-weaken "$<TARGET_FILE:clad>" VERBATIM)
