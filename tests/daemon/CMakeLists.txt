file(GLOB transcript_sources CONFIGURE_DEPENDS transcript/*.c)
add_executable(transcript ${transcript_sources})
target_link_libraries(transcript PRIVATE test_client)

file(GLOB support CONFIGURE_DEPENDS *.c)
set(tests ${support})
list(FILTER tests INCLUDE REGEX "_test\\.c$")
list(FILTER support EXCLUDE REGEX "_test\\.c$")
add_library(daemon_test_support STATIC ${support})
target_link_libraries(daemon_test_support PUBLIC test_client dep::cmocka)

foreach(source IN LISTS tests)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(daemon_${name} "${source}")
  target_link_libraries(daemon_${name} PRIVATE daemon_test_support)
  kvd_daemon_test(daemon_${name} daemon_${name})
endforeach()

kvd_daemon_test(daemon_tls_test python3 "${CMAKE_CURRENT_SOURCE_DIR}/tls_test.py")
kvd_daemon_test(daemon_replica_link_test
  python3 "${CMAKE_CURRENT_SOURCE_DIR}/replica_link_test.py")

kvd_daemon_test(docs/history transcript "${PROJECT_SOURCE_DIR}/docs/history.md")

set(folder "${PROJECT_SOURCE_DIR}/tests/transcripts")
file(GLOB_RECURSE transcripts CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*.txt")
foreach(file IN LISTS transcripts)
  string(REGEX REPLACE "\\.txt$" "" name "${file}")
  kvd_daemon_test(transcript/${name} transcript "${folder}/${file}")
  file(STRINGS "${folder}/${file}" paged REGEX "^! paged$")
  if(paged)
    kvd_daemon_test(paged/${name} transcript --paged "${folder}/${file}")
  endif()
endforeach()
