#include "asys/commands.h"
#include "asys/session_commands.h"
#include "common/version.h"

#include <string.h>

static const Command *const commands[] = {
    &profile_command, &stats_command,    &analyze_command,  &compare_command,
    &export_command,  &import_command,   &merge_command,    &recover_command,
    &status_command,  &launch_command,   &start_command,    &stop_command,
    &cancel_command,  &snapshot_command, &shutdown_command, &sessions_command,
};

static void print_help(FILE *out)
{
    fputs("Usage: asys COMMAND [OPTION...]\n\n"
          "Trace a CUDA program's timeline into a SQLite report, and summarise it.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nOptions:\n"
          "  -h, --help     Show this help. Each command has its own.\n"
          "  -v, --version  Show the version.\n"
          "\nExamples:\n"
          "  asys profile --stats=true python train.py\n"
          "  asys stats -r cuda_gpu_kern_sum report1.asysrep\n",
          out);
}

int main(int argc, char **argv)
{
    g_set_prgname("asys");
    if (argc < 2) {
        print_help(stderr);
        return ASIGHT_ERROR_USAGE;
    }
    const char *word = argv[1];
    if (g_str_equal(word, "--help") || g_str_equal(word, "-h")) {
        print_help(stdout);
        return 0;
    }
    if (g_str_equal(word, "--version") || g_str_equal(word, "-v")) {
        puts("asys (Asight) " ASIGHT_VERSION);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(word, commands[i]->name))
            return commands[i]->run(argc - 1, argv + 1);
    }
    say("unknown command '%s'; see 'asys --help'", word);
    return ASIGHT_ERROR_USAGE;
}
