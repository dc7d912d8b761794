clad_add_library(CladDifferentiator
  SOURCES Adjoints.cpp Partials.cpp Reverse.cpp Shadows.cpp Storage.cpp Undo.cpp
  LIBS CladAnalysis)
