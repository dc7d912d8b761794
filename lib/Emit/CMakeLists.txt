clad_add_library(CladEmit
  SOURCES
    Expressions.cpp
    Functions.cpp
    Launched.cpp
    Names.cpp
    Plan.cpp
    Statements.cpp
    Writer.cpp
  LIBS CladAnalysis)
