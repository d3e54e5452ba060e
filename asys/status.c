// `asys status`: what works on this machine, and how to mend what does not.

#include "asys/commands.h"
#include "asys/cpu_sampler.h"
#include "asys/metric_sampler.h"
#include "collect/backend.h"
#include "collect/session_folder.h"
#include "common/install.h"
#include "common/version.h"

#include <linux/magic.h>
#include <sys/statfs.h>

#define COMFORTABLE_FREE_BYTES UINT64_C(4000000000)

typedef enum {
    VERDICT_OK,
    VERDICT_NOTE,
    VERDICT_FAIL,
} Verdict;

typedef struct {
    const char *tmp_dir;
    bool environment;
} StatusOptions;

static G_GNUC_PRINTF(3, 4) bool show(const char *subject, Verdict verdict, const char *format, ...)
{
    static const char *const words[] = {"ok", "note", "FAIL"};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    printf("%-13s %-5s %s\n", subject, words[verdict], text);
    return verdict != VERDICT_FAIL;
}

static bool show_driver(const DriverProbe *probe)
{
    if (probe->state == DRIVER_FAILING)
        return show("Driver", VERDICT_FAIL,
                    "It is installed but does not work: %s. Check nvidia-smi; after a driver "
                    "upgrade, reboot.",
                    probe->problem);
    if (probe->state != DRIVER_WORKING)
        return show("Driver", VERDICT_NOTE,
                    "No GPU, so only ranges and the built-in device can be traced: %s. %s",
                    probe->problem,
                    probe->state == DRIVER_ABSENT ? "A container needs --gpus all."
                                                  : "Check CUDA_VISIBLE_DEVICES.");
    show("Driver", VERDICT_OK, "CUDA %d.%d", probe->cuda_version / 1000,
         probe->cuda_version % 1000 / 10);
    for (int i = 0; i < probe->gpu_count; i++) {
        g_autofree char *subject = g_strdup_printf("GPU %d", i);
        show(subject, VERDICT_OK, "%s at %s", probe->gpus[i].name, probe->gpus[i].bus);
    }
    return true;
}

static void show_gpu_metrics(void)
{
    g_autofree char *text = NULL;
    bool is_whole = metric_sampler_try_gpus(&text);
    show("GPU metrics", is_whole ? VERDICT_OK : VERDICT_NOTE, "%s", text);
}

static bool show_gpu_tracing(void)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *agent = install_library_path(ASYS_AGENT_FILE, &error);
    g_autofree char *hgpti = agent ? install_library_path(HGPTI_FILE, &error) : NULL;
    if (!hgpti)
        return show("Libraries", VERDICT_FAIL, "%s. Keep bin/ and lib/ side by side.",
                    error->message);
    show("Libraries", VERDICT_OK, "%s", hgpti);

    g_autofree DriverProbe *probe = g_new(DriverProbe, 1);
    backend_probe(probe, hgpti);
    bool works = show_driver(probe);
    if (probe->has_cupti)
        show("CUPTI", VERDICT_OK, "%s", probe->cupti);
    else if (*probe->cupti)
        show("CUPTI", VERDICT_NOTE,
             "%s A program that brings its own, as PyTorch does, needs none.", probe->cupti);
    if (probe->state == DRIVER_WORKING)
        show_gpu_metrics();
    return works;
}

static bool show_builtin_device(void)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *audit = install_library_path(DEVICE_FOLDER "/" DEVICE_AUDIT_FILE, &error);
    g_autofree char *device =
        audit ? install_library_path(DEVICE_FOLDER "/" DEVICE_LIBRARY_FILE, &error) : NULL;
    if (!device)
        return show("Built-in", VERDICT_FAIL, "%s. Keep bin/ and lib/ side by side.",
                    error->message);
    return show("Built-in", VERDICT_OK,
                "The built-in device runs PTX up to compute_%d on the CPU. It is taken where there "
                "is no driver, or with --backend builtin.",
                DEVICE_NEWEST_ARCHITECTURE);
}

static bool is_network_file_system(const struct statfs *disk)
{
    enum {
        LUSTRE_MAGIC = 0x0bd00bd0,
        GPFS_MAGIC = 0x47504653,
    };
    return disk->f_type == NFS_SUPER_MAGIC || disk->f_type == LUSTRE_MAGIC ||
           disk->f_type == GPFS_MAGIC || disk->f_type == CEPH_SUPER_MAGIC ||
           disk->f_type == FUSE_SUPER_MAGIC;
}

static bool show_working_folder(const char *parent)
{
    g_autoptr(GError) error = NULL;
    g_autofree TraceSettings *settings = g_new0(TraceSettings, 1);
    g_autoptr(SessionFolder) folder = session_folder_create(parent, settings, &error);
    if (!folder)
        return show("Working files", VERDICT_FAIL, "%s.", error->message);
    session_folder_remove(folder);

    struct statfs disk = {0};
    statfs(parent, &disk);
    uint64_t free_bytes = disk.f_bavail * disk.f_frsize;
    g_autofree char *size = g_format_size(free_bytes);
    if (is_network_file_system(&disk))
        return show("Working files", VERDICT_NOTE,
                    "%s is not a local disk, which slows the job. Pass --tmp-dir.", parent);
    if (free_bytes < COMFORTABLE_FREE_BYTES)
        return show("Working files", VERDICT_NOTE,
                    "%s has only %s free, and must hold the whole report. For long runs, pass "
                    "--tmp-dir.",
                    parent, size);
    return show("Working files", VERDICT_OK, "%s, %s free", parent, size);
}

static void show_sampling(void)
{
    g_autofree char *text = NULL;
    bool is_whole = cpu_sampler_describe(&text);
    show("CPU sampling", is_whole ? VERDICT_OK : VERDICT_NOTE, "%s", text);
}

static void show_network(void)
{
    g_autoptr(GPtrArray) ports = topology_new();
    topology_add_ports(ports);
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < ports->len; i++) {
        const Hardware *port = ports->pdata[i];
        g_string_append_printf(names, "%s%s%s", i ? ", " : "", port->name,
                               port->kind == HARDWARE_RDMA ? " (RDMA)" : "");
    }
    show("NIC metrics", ports->len ? VERDICT_OK : VERDICT_NOTE, "%s",
         ports->len ? names->str : "/sys shows no interface or RDMA port that is up.");
}

static void show_clock(void)
{
    g_autofree char *source = NULL;
    if (!g_file_get_contents(CLOCK_SOURCE_FILE, &source, NULL, NULL))
        return;
    g_strstrip(source);
    if (g_strv_contains((const char *[]){"hpet", "acpi_pm", "xen", "jiffies", NULL}, source))
        show("Clock", VERDICT_NOTE,
             "%s is slow to read, so tracing costs more. If it is offered, write tsc to %s.",
             source, CLOCK_SOURCE_FILE);
    else
        show("Clock", VERDICT_OK, "%s", source);
}

static int run_status(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    StatusOptions options = {.tmp_dir = g_get_tmp_dir()};
    char **operands;
    if (!command_parse(&status_command, argc, argv, &options, &operands, &error) ||
        (*operands && !fail_usage(&error, "status takes no operand, but got '%s'", *operands)))
        return say_error(error);
    show("Asight", VERDICT_OK, ASIGHT_VERSION);
    bool works = show_gpu_tracing();
    works &= show_builtin_device();
    works &= show_working_folder(options.tmp_dir);
    show_sampling();
    show_network();
    show_clock();
    return works ? 0 : ASIGHT_ERROR_FAILED;
}

const Command status_command = {
    .name = "status",
    .summary = "Say what can be traced on this machine, and how to mend what cannot.",
    .operands = "",
    .options =
        (const Option[]){
            {"tmp-dir", 0, NULL, "FOLDER", "Check this folder for working files.", option_text,
             offsetof(StatusOptions, tmp_dir), NULL},
            {"environment", 'e', NULL, NULL, "Check the machine, as is done anyway.", option_flag,
             offsetof(StatusOptions, environment), NULL},
            {0},
        },
    .examples = "  asys status\n"
                "  asys status --tmp-dir /scratch\n",
    .run = run_status,
};
