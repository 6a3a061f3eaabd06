add_executable(with-server with_server.c)
target_link_libraries(with-server PRIVATE test_client)

file(GLOB scripts CONFIGURE_DEPENDS *_test.*)
foreach(script IN LISTS scripts)
  get_filename_component(file "${script}" NAME)
  string(REGEX REPLACE "_test\\..*" "" name "${file}")
  kvd_daemon_test(clients/${name}
    "${CMAKE_CURRENT_SOURCE_DIR}/run" "${file}" $<TARGET_FILE:with-server>)
endforeach()
