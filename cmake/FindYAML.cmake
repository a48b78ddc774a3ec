# libyaml, as the target YAML::yaml. Debian 12 ships no CMake package for it.

find_path(YAML_INCLUDE_DIR yaml.h)
find_library(YAML_LIBRARY yaml)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(YAML REQUIRED_VARS YAML_LIBRARY YAML_INCLUDE_DIR)

if(YAML_FOUND AND NOT TARGET YAML::yaml)
  add_library(YAML::yaml INTERFACE IMPORTED)
  target_include_directories(YAML::yaml INTERFACE ${YAML_INCLUDE_DIR})
  target_link_libraries(YAML::yaml INTERFACE ${YAML_LIBRARY})
endif()
