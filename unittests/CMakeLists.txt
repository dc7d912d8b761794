find_package(GTest REQUIRED CONFIG)

# Every folder is a suite, so that a new one cannot be forgotten here.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH directory)
  add_subdirectory("${directory}")
endforeach()
