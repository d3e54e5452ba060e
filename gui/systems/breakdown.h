// Charts of where the steps' time goes.
#pragma once

#include "gui/systems/systems.h"
#include "report/view/steps_sheet.h"

// The analysis must have a lane, and outlive the widget.
GtkWidget *breakdown_new(Systems *systems, const Analysis *analysis);
