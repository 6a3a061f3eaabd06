kvd_sources(sources)
add_library(storage STATIC ${sources})
target_link_libraries(storage PUBLIC
  base dep::lz4 dep::roaring dep::uring dep::xxhash Threads::Threads m)
