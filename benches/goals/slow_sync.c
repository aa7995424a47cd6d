/* For LD_PRELOAD: makes every sync take DELAY_MS longer, as a slow disk would. */
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int file) {
    usleep(DELAY_MS * 1000);
    return syscall(SYS_fsync, file);
}

int fdatasync(int file) {
    usleep(DELAY_MS * 1000);
    return syscall(SYS_fdatasync, file);
}
