# A user's project. The tests copy it, with examples/own_code, and build it far from Stoker's checkout.
cmake_minimum_required(VERSION 3.25)
project(user CXX)

if(DEFINED URL)
  include(FetchContent)
  # These folders lie as they do in a checkout, so that ccache finds the same objects.
  FetchContent_Declare(stoker GIT_REPOSITORY ${URL} GIT_TAG ${COMMIT}
    SOURCE_DIR ${PROJECT_SOURCE_DIR}/stoker BINARY_DIR ${PROJECT_SOURCE_DIR}/stoker/build
    PATCH_COMMAND ${CMAKE_COMMAND} -E make_directory build)
  FetchContent_MakeAvailable(stoker)
else()
  find_package(stoker ${WANTED} REQUIRED)
endif()

add_executable(train train.cpp)
target_link_libraries(train PRIVATE stoker::stoker)

stoker_add_worker(own-worker own_code/worker.cpp)
