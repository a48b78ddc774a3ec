# libyaml, as the target Yaml::yaml. Debian 12 ships no CMake package for it.

find_path(Yaml_INCLUDE_DIR yaml.h)
find_library(Yaml_LIBRARY yaml)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Yaml REQUIRED_VARS Yaml_LIBRARY Yaml_INCLUDE_DIR)

if(Yaml_FOUND AND NOT TARGET Yaml::yaml)
  add_library(Yaml::yaml INTERFACE IMPORTED)
  target_include_directories(Yaml::yaml INTERFACE ${Yaml_INCLUDE_DIR})
  target_link_libraries(Yaml::yaml INTERFACE ${Yaml_LIBRARY})
endif()
