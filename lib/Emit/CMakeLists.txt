clad_add_library(CladEmit
  SOURCES Expressions.cpp Functions.cpp Names.cpp Plan.cpp Statements.cpp
          Writer.cpp
  LIBS CladAnalysis)
