#pragma once

#include "gdb-ppu/agent/scene.h"

// Writes the file that the environment names, and says so, or why not.
void core_write(Scene *scene);
