clad_add_library(CladAnalysis
  SOURCES Activity.cpp Clobbers.cpp Control.cpp Indices.cpp LaunchFacts.cpp
          Memory.cpp OneToOne.cpp Ownership.cpp Polynomial.cpp SharedLayout.cpp
          Uniformity.cpp
  LIBS CladSupport)
