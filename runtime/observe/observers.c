#include "runtime/observe/observers.h"

#include "hgpti/guest.h"
#include "runtime/core_settings.h"
#include "runtime/notice.h"
#include "runtime/protocol.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static Observers observers;

HggcObserver *observers_add(void)
{
    if (observers.count == HGGC_MAX_OBSERVERS) {
        notice(NOTICE_FAILURE, "there can be at most %d observers", HGGC_MAX_OBSERVERS);
        return NULL;
    }
    observers.each[observers.count] = (HggcObserver){.number = observers.count};
    return &observers.each[observers.count++];
}

static void load(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    __typeof__(hggcObserverInitialize) *initialize =
        library ? dlsym(library, "hggcObserverInitialize") : NULL;
    if (!initialize) {
        notice(NOTICE_FAILURE, "cannot load an observer: %s", dlerror());
        return;
    }
    uint32_t first = observers.count;
    HggcObserver *observer = observers_add();
    if (observer && !initialize(&observer_services, observer)) {
        notice(NOTICE_FAILURE, "the observer %s would not start", path);
        observers.count = first;
    }
    for (uint32_t i = first; i < observers.count; i++) {
        observers.each[i].number = i;
#define NOTE_CALLBACK(callback) observers.having.callback |= !!observers.each[i].callback << i;
        LAUNCH_CALLBACKS(NOTE_CALLBACK)
        if (observers.each[i].debugger && !observers.debugger)
            observers.debugger = &observers.each[i];
        observers.flags |= observers.each[i].flags;
        if (observers.each[i].padding > observers.padding)
            observers.padding = observers.each[i].padding;
    }
}

// It is the debugger's agent that writes core dumps.
static void load_core_dumper(void)
{
    Dl_info self;
    char *path;
    if (observers.debugger || !core_setting_is_on(CORE_ON_EXCEPTION_VARIABLE) ||
        !dladdr(&observers, &self) ||
        asprintf(&path, "%.*s../../" DEBUG_AGENT_FILE,
                 (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname) < 0)
        return;
    load(path);
    free(path);
}

static void load_all(void)
{
    KEEP_ERRNO;
    const char *list = getenv(DEVICE_OBSERVERS_VARIABLE);
    char *paths = list ? strdup(list) : NULL, *rest = paths;
    for (const char *path; rest && (path = strsep(&rest, "\n"));) {
        if (*path)
            load(path);
    }
    free(paths);
    load_core_dumper();
}

const Observers *observers_loaded(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_all);
    return observers.count ? &observers : NULL;
}
