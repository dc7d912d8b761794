clad_add_unittest(SimTests
  SOURCES DecodeTest.cpp HalfTest.cpp MemoryTest.cpp OrderTest.cpp ParserTest.cpp
  LIBS CladSimCore)
