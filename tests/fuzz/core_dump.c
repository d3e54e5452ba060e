// Any file is refused with a reason, or gives shadows and a stack for each of its threads.

#include "gdb-ppu/core/read.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_shadow(Shadow *shadow)
{
    Problem problem;
    size_t size;
    uint8_t *image = calloc(1, shadow->size);
    shadow->base = (uintptr_t)image;
    shadow_write_image(shadow, image, 0);
    free(shadow_write_object(shadow, image, "listing", &size, &problem));
}

static void visit_threads(Scene *scene)
{
    for (const SceneBlock *block = scene->blocks; block < scene->blocks + scene->block_count;
         block++) {
        uint64_t next;
        if (scene_fate(scene, block->number, &next) != BLOCK_RESIDENT)
            abort();
        for (Focus focus = {block->number}; focus.thread < volume(scene->block); focus.thread++) {
            Position position;
            const Stack *stack = scene_stack(scene, focus);
            if (!stack != !scene_position(scene, focus, &position))
                abort();
            if (stack)
                scene_fill_modules(scene, stack);
        }
        scene_forget(scene);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Problem problem = {""};
    Core core;
    if (core_read(&core, cursor_over(data, size), &problem)) {
        Shadow **shadows = core.modules.items;
        for (size_t i = 0; i < core.modules.count; i++)
            write_shadow(shadows[i]);
        visit_threads(&core.scene);
        for (size_t i = 0; i < core.modules.count; i++)
            free((void *)shadows[i]->base);
    } else if (!*problem.text) {
        abort();
    }
    core_clear(&core);
    return 0;
}
