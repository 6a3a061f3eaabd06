kvd_sources(sources)
add_executable(server_simulation_test ${sources})
target_link_libraries(server_simulation_test PRIVATE kvd_core storage_test_support test_client)
# See world.h.
target_link_options(server_simulation_test PRIVATE
  LINKER:--wrap=clock_gettime,--wrap=getrandom,--wrap=_exit)
add_test(NAME server_simulation_test COMMAND server_simulation_test)
