clad_add_unittest(IRTests
  SOURCES BuilderTest.cpp FoldTest.cpp TextTest.cpp TypeTest.cpp VerifierTest.cpp
  LIBS CladIR CladSupport CladDriver)
