# libxxhash, as the target XxHash::xxhash. Debian 12 ships no CMake package for it.

find_path(XxHash_INCLUDE_DIR xxhash.h)
find_library(XxHash_LIBRARY xxhash)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(XxHash REQUIRED_VARS XxHash_LIBRARY XxHash_INCLUDE_DIR)

if(XxHash_FOUND AND NOT TARGET XxHash::xxhash)
  add_library(XxHash::xxhash INTERFACE IMPORTED)
  target_include_directories(XxHash::xxhash INTERFACE ${XxHash_INCLUDE_DIR})
  target_link_libraries(XxHash::xxhash INTERFACE ${XxHash_LIBRARY})
endif()
