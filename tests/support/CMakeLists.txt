kvd_sources(sources)
list(FILTER sources EXCLUDE REGEX "_test\\.c$")
add_library(test_client STATIC ${sources})
target_link_libraries(test_client PUBLIC launch resp dep::hiredis)
set_source_files_properties(generated_region.c PROPERTIES
  COMPILE_DEFINITIONS KVD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(pattern_test pattern_test.c)
target_link_libraries(pattern_test PRIVATE test_client dep::cmocka)
add_test(NAME pattern_test COMMAND pattern_test)
