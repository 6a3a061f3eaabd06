kvd_sources(sources)
add_library(launch STATIC ${sources})
target_link_libraries(launch PUBLIC base)
