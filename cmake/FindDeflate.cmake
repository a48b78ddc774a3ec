# libdeflate, as the target Deflate::deflate. Debian 12 ships no CMake package for it.

find_path(Deflate_INCLUDE_DIR libdeflate.h)
find_library(Deflate_LIBRARY deflate)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Deflate REQUIRED_VARS Deflate_LIBRARY Deflate_INCLUDE_DIR)

if(Deflate_FOUND AND NOT TARGET Deflate::deflate)
  add_library(Deflate::deflate INTERFACE IMPORTED)
  target_include_directories(Deflate::deflate INTERFACE ${Deflate_INCLUDE_DIR})
  target_link_libraries(Deflate::deflate INTERFACE ${Deflate_LIBRARY})
endif()
