kvd_sources(sources)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(bench STATIC ${sources})
target_link_libraries(bench PUBLIC launch resp dep::lz4 m)

add_executable(kvd-bench main.c)
target_link_libraries(kvd-bench PRIVATE bench)
