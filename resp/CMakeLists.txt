kvd_sources(sources)
add_library(resp STATIC ${sources})
target_link_libraries(resp PUBLIC base m)
