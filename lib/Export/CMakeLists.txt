clad_add_library(CladExport USES_CLANG
  SOURCES
    Export.cpp
    Interface.cpp
    Needs.cpp
    Outline.cpp
    Portable.cpp
    Prelude.cpp
    Primal.cpp
    Words.cpp
  LIBS CladDriver CladFrontend)
