# asight-ui. Its launcher is always built, and the viewer proper where there is GTK 4.

.PHONY: ui run-ui

UI_PACKAGES := gtk4 >= 4.6 libadwaita-1 >= 1.1
UI_INCLUDES := $(patsubst -I%,-isystem %, \
	$(shell pkg-config --cflags-only-I '$(UI_PACKAGES)' 2>/dev/null))
UI_LAUNCHER_SOURCES := gui/launcher.c gui/options.c
VIEWER_SOURCES := $(filter-out $(UI_LAUNCHER_SOURCES),$(call sources_under,gui))
VIEWER := $(BUILD)/lib/asight/asight-viewer
DESKTOP_FILES := $(addprefix $(BUILD)/share/,applications/io.asight.Viewer.desktop \
	icons/hicolor/scalable/apps/io.asight.Viewer.svg mime/packages/io.asight.Viewer.xml)
UI_PRODUCT := $(BUILD)/bin/asight-ui $(if $(UI_INCLUDES),$(VIEWER) $(DESKTOP_FILES))

PRODUCT_SOURCES += $(VIEWER_SOURCES)
PRODUCT += $(UI_PRODUCT)

ui:
	@scripts/install-packages.sh build ui
	@$(MAKE) run-ui

run-ui: $(UI_PRODUCT)

$(BUILD)/bin/asight-ui: $(call objects,plain,$(UI_LAUNCHER_SOURCES)) $(BUILD)/obj/plain/front-end.a
	$(link_command)

# The versions are Ubuntu 22.04's: newer calls are warned of, and later deprecations are not.
$(call in_every_flavour,$(VIEWER_SOURCES)) $(VIEWER_SOURCES:%.c=$(BUILD)/obj/strict/%.tidy): \
	private OBJECT_FLAGS += $(UI_INCLUDES) -DG_LOG_DOMAIN='"asight-ui"' \
	-DGDK_VERSION_MIN_REQUIRED=GDK_VERSION_4_6 -DGDK_VERSION_MAX_ALLOWED=GDK_VERSION_4_6 \
	-DADW_VERSION_MIN_REQUIRED=ADW_VERSION_1_1 -DADW_VERSION_MAX_ALLOWED=ADW_VERSION_1_1

# The compiler does not report what .incbin reads.
$(call in_every_flavour,gui/theme.c): gui/style.css

# It has no path to the tarball's libraries, as the system's GTK needs the system's GLib. Desktops
# often lack yajl, so that is linked in.
VIEWER_LIBS = $(patsubst -lyajl,-lyajl_s,$(FRONT_END_LIBS)) $(shell pkg-config --libs '$(UI_PACKAGES)')

$(VIEWER): $(call objects,plain,$(VIEWER_SOURCES) gui/options.c) $(BUILD)/obj/plain/front-end.a
	$(call link,plain) $(VIEWER_LIBS)

$(foreach file,$(DESKTOP_FILES),$(eval $(file): packaging/$(notdir $(file))))
$(DESKTOP_FILES):
	$(call step,COPY)cp $< $@

$(BUILD)/bench/large_report: $(BUILD)/obj/plain/bench/large_report.o $(BUILD)/obj/plain/front-end.a
	$(call link,plain) $(FRONT_END_LIBS)
