# stoker_add_worker(NAME SOURCE...) builds a worker program whose main calls stoker::worker_main.
# NAME is an ordinary executable target. It sees only Stoker's public headers.
function(stoker_add_worker name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../include)
  target_link_libraries(${name} PRIVATE $<LINK_ONLY:stoker::worker>)
  target_compile_features(${name} PRIVATE cxx_std_20)
  # A fused multiply-add rounds once instead of twice, which would change bytes between machines.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
endfunction()
