#ifndef STORAGE_WORK_READ_METHOD_H
#define STORAGE_WORK_READ_METHOD_H

enum read_method {
    READ_METHOD_AUTO, /* io_uring where the kernel allows it, else threads */
    READ_METHOD_IO_URING,
    READ_METHOD_THREADS,
};

#endif
