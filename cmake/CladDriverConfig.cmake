# Writes the Clang configuration files that users and tests compile with.
#
#   cuda.cfg     CUDA programs that run both on a GPU and in clad-sim
#   plugin.cfg   the plugin and its headers, for plain C++
#   clad.cfg     both
#   bin/clang++  the Clang that can load the plugin

foreach(name cuda plugin clad)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/${name}.cfg.in"
                 "${PROJECT_BINARY_DIR}/${name}.cfg" @ONLY)
endforeach()

file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
file(CREATE_LINK "${CLAD_CLANG}" "${PROJECT_BINARY_DIR}/bin/clang++" SYMBOLIC)
