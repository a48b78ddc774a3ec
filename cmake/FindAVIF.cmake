# libavif, as the target AVIF::avif. Its own CMake package accepts only its own major version, and
# Stoker builds with both 0.11 and 1.

find_path(AVIF_INCLUDE_DIR avif/avif.h)
find_library(AVIF_LIBRARY avif)

if(AVIF_INCLUDE_DIR)
  file(STRINGS ${AVIF_INCLUDE_DIR}/avif/avif.h AVIF_VERSION
    REGEX "^#define AVIF_VERSION_(MAJOR|MINOR|PATCH) ")
  list(TRANSFORM AVIF_VERSION REPLACE "[^0-9]" "")
  list(JOIN AVIF_VERSION . AVIF_VERSION)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(AVIF
  REQUIRED_VARS AVIF_LIBRARY AVIF_INCLUDE_DIR VERSION_VAR AVIF_VERSION)

if(AVIF_FOUND AND NOT TARGET AVIF::avif)
  add_library(AVIF::avif INTERFACE IMPORTED)
  target_include_directories(AVIF::avif INTERFACE ${AVIF_INCLUDE_DIR})
  target_link_libraries(AVIF::avif INTERFACE ${AVIF_LIBRARY})
endif()
