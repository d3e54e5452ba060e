$(BUILD)/tests/ptx/reprint: $(call objects,plain,tests/ptx/reprint.c tests/support/ptx_tree.c) \
		$(BUILD)/obj/plain/binary.a
	$(call link,plain) $(FRONT_END_LIBS)

$(BUILD)/tests/ptx/misuse: private NVCC_FLAGS = -arch=compute_90 -lineinfo
$(BUILD)/tests/ptx/misuse: tests/ptx/misuse.cu | $(NVCC)
	$(nvcc_program)

test-programs: $(BUILD)/tests/ptx/reprint $(BUILD)/tests/ptx/misuse
