kvd_sources(sources)
add_executable(differential ${sources})
target_link_libraries(differential PRIVATE test_client m)
target_compile_definitions(differential PRIVATE FORMS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/forms")

# Ten episodes, which cover every layout of keyspaces.
kvd_daemon_test(differential differential --seed 1 --count 40000)
kvd_daemon_test(differential_listen differential --listen --seed 1 --count 4000 --length 2000)
kvd_daemon_test(differential_coverage differential --coverage)
