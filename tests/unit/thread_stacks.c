// The stack of another process's thread, as a stall's report shows it.

#include "collect/sampling/thread_stacks.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

// A call that a stop could disturb, made from a frame that only its frame pointer describes.
long read_with_frame_pointer(int file, void *buffer, size_t size);
__asm__(".text; .type read_with_frame_pointer, @function; read_with_frame_pointer: .cfi_startproc;"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16;"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp; push $1; push $2; push $3; push $4;"
        "xor %eax, %eax; syscall; leave; ret;"
        ".cfi_endproc; .size read_with_frame_pointer, . - read_with_frame_pointer");

static __attribute__((noinline)) void await_batch(int file)
{
    char letter;
    _exit(read_with_frame_pointer(file, &letter, 1) != 1);
}

static bool is_reading(pid_t child)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/syscall", child);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        skip();
    return g_str_has_prefix(text, G_STRINGIFY(SYS_read) " ");
}

static void keep_stack(void *kept, uint32_t tid, const char *name, const char *stack)
{
    g_string_assign(kept, stack);
}

static void test_a_sleeper_is_unwound_without_its_frame_pointer(void **state)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        close(ends[1]);
        await_batch(ends[0]);
    }
    while (!is_reading(child))
        g_usleep(1000);
    g_autoptr(GString) stack = g_string_new(NULL);
    CodeNames *names = code_names_new();
    thread_stacks_visit(child, names, keep_stack, stack);
    code_names_free(names);
    int status;
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    if (!g_pattern_match_simple("read_with_frame_pointer < await_batch < * < _start", stack->str))
        fail_msg("the stack is %s", stack->str);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sleeper_is_unwound_without_its_frame_pointer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
