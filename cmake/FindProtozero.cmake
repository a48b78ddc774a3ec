# protozero, a header-only reader of protocol buffers, as the target Protozero::protozero.

find_path(Protozero_INCLUDE_DIR protozero/pbf_reader.hpp)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Protozero REQUIRED_VARS Protozero_INCLUDE_DIR)

if(Protozero_FOUND AND NOT TARGET Protozero::protozero)
  add_library(Protozero::protozero INTERFACE IMPORTED)
  target_include_directories(Protozero::protozero INTERFACE ${Protozero_INCLUDE_DIR})
endif()
