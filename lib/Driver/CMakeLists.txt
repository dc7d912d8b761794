clad_add_library(CladDriver
  SOURCES Pipeline.cpp
  LIBS CladDifferentiator CladEmit CladTransforms)
