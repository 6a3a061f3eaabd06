kvd_sources(sources)
add_library(base STATIC ${sources})
