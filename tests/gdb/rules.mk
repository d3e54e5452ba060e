# What tests/cli/gdb_*.bats debug.

GDB_TESTS := $(BUILD)/tests/gdb
gdb_program = $(nvcc_compile) -arch=compute_90 -I. -Xcompiler -Wall -o $@ $< -L$(CUDA)/lib -ldl

$(GDB_TESTS)/cases.debug: tests/gdb/cases.cu tests/gdb/library.h | $(NVCC)
	$(gdb_program) -g -G
$(GDB_TESTS)/cases.lineinfo: tests/gdb/cases.cu tests/gdb/library.h | $(NVCC)
	$(gdb_program) -O3 -lineinfo
$(GDB_TESTS)/libplugin.so: tests/gdb/plugin.cu | $(NVCC)
	$(gdb_program) -g -G -shared -Xcompiler -fPIC
$(GDB_TESTS)/random.cu: tests/gdb/random_program.py
	$(call step,GEN)python3 $< 3 2 >$@
$(GDB_TESTS)/random: $(GDB_TESTS)/random.cu | $(NVCC)
	$(gdb_program) -g -G -w -Xcompiler -w

GDB_TEST_PROGRAMS := $(addprefix $(GDB_TESTS)/,cases.debug cases.lineinfo libplugin.so random)
test-programs: $(GDB_TEST_PROGRAMS)
.PHONY: gdb-test-programs
gdb-test-programs: ppu-gdb $(MEMCHECK) $(GDB_TEST_PROGRAMS) $(BUILD)/tests/reach/without_ptx

$(BUILD)/tests/fuzz/core_dump: \
	$(call objects,asan,gdb-ppu/core/read.c gdb-ppu/agent/scene.c $(SHADOW_SOURCES))
