add_executable(probed_worker probed_worker.cpp)
target_link_libraries(probed_worker PRIVATE stoker_worker stoker_warnings)

stoker_add_part(stoker_test_processes SOURCES processes.cpp)

stoker_add_test(recovery GPU
  SOURCES chaos_test.cpp gpu_test.cpp host_test.cpp recovery_test.cpp rig.cpp target.cpp
  USES stoker_test_device stoker_test_processes)
add_dependencies(test_recovery probed_worker stoker-worker)

find_package(OpenMP COMPONENTS CXX)
set(host "")
if(OpenMP_CXX_FOUND)
  add_executable(openmp_host openmp_host.cpp)
  target_link_libraries(openmp_host
    PRIVATE stoker::stoker stoker_test_processes stoker_warnings OpenMP::OpenMP_CXX)
  add_dependencies(test_recovery openmp_host)
  set(host $<TARGET_FILE:openmp_host>)
endif()
target_compile_definitions(test_recovery
  PRIVATE PROBED_WORKER="$<TARGET_FILE:probed_worker>" OPENMP_HOST="${host}")
