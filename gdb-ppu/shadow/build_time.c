#include "gdb-ppu/shadow/build_time.h"

#include "binary/elf.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A stripped library is taken for a vendor's, which is older than any source and built from none.
static bool has_own_device_code(Cursor bytes, bool is_program)
{
    Problem ignored;
    ElfFile elf;
    ElfSection section;
    return elf_open(&elf, bytes, &ignored) && elf_find_section(&elf, ".nv_fatbin", &section) &&
           (is_program || elf_find_section(&elf, ".symtab", &section));
}

static int was_built_before(struct dl_phdr_info *object, size_t size, void *data)
{
    const struct timespec *time = data;
    bool is_program = !*object->dlpi_name;
    int file = open(is_program ? "/proc/self/exe" : object->dlpi_name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct stat status;
    bool is_older = fstat(file, &status) == 0 &&
                    (status.st_mtim.tv_sec == time->tv_sec ? status.st_mtim.tv_nsec < time->tv_nsec
                                                           : status.st_mtim.tv_sec < time->tv_sec);
    void *bytes =
        is_older ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    if (bytes == MAP_FAILED)
        return false;
    bool is_found = has_own_device_code(cursor_over(bytes, status.st_size), is_program);
    munmap(bytes, status.st_size);
    return is_found;
}

bool is_after_build(struct timespec time)
{
    return dl_iterate_phdr(was_built_before, &time) != 0;
}
