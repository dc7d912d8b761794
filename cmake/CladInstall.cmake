# The installed tree, its archive, and the package that find_package reads. The
# tree holds no absolute path. Its folders have fixed names, because clad-sim
# and the package find the rest from their own place.

include(CMakePackageConfigHelpers)

set(package lib/cmake/Clad)
set(module_folder "${CMAKE_CURRENT_LIST_DIR}/package")
file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${module_folder}"
     "${module_folder}/*.cmake")

# Writes the package under `prefix`, for headers in `include`.
function(clad_write_package prefix include)
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CladConfig.cmake.in"
                 "${prefix}/${package}/CladConfig.cmake" @ONLY)
  write_basic_package_version_file("${prefix}/${package}/CladConfigVersion.cmake"
                                   COMPATIBILITY AnyNewerVersion)
  foreach(module IN LISTS modules)
    configure_file("${module_folder}/${module}" "${prefix}/${package}/${module}"
                   COPYONLY)
  endforeach()
endfunction()

# The build folder is a package too.
clad_write_package("${PROJECT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/include")
clad_write_package("${PROJECT_BINARY_DIR}/CMakeFiles/installed"
                   [[${_clad_prefix}/include]])

install(DIRECTORY "${PROJECT_BINARY_DIR}/CMakeFiles/installed/" DESTINATION .)
# The Python package holds this component alone.
install(DIRECTORY include/clad DESTINATION include COMPONENT compiler
        PATTERN ".*" EXCLUDE)
install(TARGETS clad LIBRARY DESTINATION lib COMPONENT compiler)
install(FILES README.md LICENSE DESTINATION share/doc/clad)
install(DIRECTORY docs DESTINATION share/doc/clad)
add_custom_target(clad-installed)
add_dependencies(clad-installed clad clad-link)
install(TARGETS clad-link RUNTIME DESTINATION bin)
if(TARGET clad-sim)
  add_dependencies(clad-installed clad-sim)
  get_target_property(stand_ins clad-sim MANUALLY_ADDED_DEPENDENCIES)
  install(TARGETS clad-sim ${stand_ins}
          RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
endif()

# With <build>/python in PYTHONPATH, the package works from the build folder.
set(python "${PROJECT_BINARY_DIR}/python/clad_gpu")
file(MAKE_DIRECTORY "${python}")
file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/python/clad_gpu/*.py")
foreach(target IN LISTS sources ITEMS "${PROJECT_SOURCE_DIR}/include"
                                      "${PROJECT_BINARY_DIR}/lib")
  cmake_path(GET target FILENAME name)
  file(CREATE_LINK "${target}" "${python}/${name}" SYMBOLIC)
endforeach()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_NAME clad-gpu)
set(CPACK_SYSTEM_NAME
    clang${CLAD_LLVM_MAJOR}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
