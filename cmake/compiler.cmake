# Language, warnings and sanitizers.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND NOT CMAKE_CXX_FLAGS MATCHES "-O")
  # A project that adds Stoker and chooses no build type would get it without any optimisation.
  string(APPEND CMAKE_CXX_FLAGS " ${CMAKE_CXX_FLAGS_RELEASE}")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# Most of a source's compile time goes to the headers that its neighbours include too.
set(CMAKE_UNITY_BUILD ${STOKER_UNITY})
if(NOT PROJECT_IS_TOP_LEVEL OR NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
endif()

# Fast math would change bytes, and drop the checks for NaN. There are many ways to turn it on.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math>
                    "$<$<COMPILE_LANGUAGE:CUDA>:--ftz=false;--prec-div=true;--prec-sqrt=true>")
# Or the linker adds code that makes the whole process flush denormals. -O3 undoes -Ofast.
add_link_options("$<HOST_LINK:-fno-fast-math;-fno-unsafe-math-optimizations;-O3>")

# A fused multiply-add rounds once instead of twice, which would change bytes between machines.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)

if(STOKER_SANITIZE)
  set(flags -fsanitize=${STOKER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
  add_link_options(-fsanitize=${STOKER_SANITIZE})
endif()

if(STOKER_FUZZ)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsanitize=fuzzer-no-link>)
endif()

add_library(stoker_warnings INTERFACE)
set(flags -Wall -Wextra -Wpedantic -Wshadow -Wconversion)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 and 13 give these falsely inside the standard library, fmt and Asio.
  list(APPEND flags -Wno-restrict -Wno-maybe-uninitialized -Wno-dangling-reference -Wno-tsan)
endif()
target_compile_options(stoker_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${flags};$<$<BOOL:${STOKER_WERROR}>:-Werror>>")

# The C++ sources in these folders and below them. A new file needs no line in a CMakeLists.txt.
function(stoker_sources_in variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# One of the library's parts, as a static library of the SOURCES and of all those in the FOLDERS.
# USES lists all that it may depend on.
function(stoker_add_part name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;SOURCES;USES;PRIVATE")
  if(arg_FOLDERS)
    stoker_sources_in(found ${arg_FOLDERS})
    list(APPEND arg_SOURCES ${found})
  endif()
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE} stoker_warnings)
endfunction()
