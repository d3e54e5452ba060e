"""The pages of kernel reports, under real input. tests/cli/viewer_compute.bats runs these."""

import re

from driver import Viewer, main


def column(ui, pattern):
    """The cells that match, from the top."""
    return [cell.text for cell in ui.matches(re.compile(pattern), "cell")]


def selected(ui, language):
    return ui.find(re.compile(""), f"{language} selected").text


def await_selected(ui, language, text):
    ui.find(re.compile(re.escape(text)), f"{language} selected")


def browse(report):
    with Viewer(report) as ui:
        ui.click("By kernel")
        ui.find("Bank conflicts in shared stores", "cell")
        ui.click("By launch")
        ui.find("Grid")
        ui.click("Kernel")
        ui.until(
            lambda: (names := column(ui, "<false>$")) and names == sorted(names), "sorted names"
        )
        ui.key("ctrl+f")
        ui.type("colum")
        ui.until(lambda: column(ui, "<false>$") == ["columns<false>"], "one launch")
        ui.click(ui.find("columns<false>", "cell"), count=2)
        ui.find(re.compile("^L2 cache: 100.0%$"), "bar")
        ui.find(re.compile(r"^Unavailable \(it needs a GPU\): Duration"))

        # 8,192 threads store 4 bytes each, and each to a sector of its own.
        ui.click("Memory")
        ui.find("Global stores: 262 kB (32 sectors per request · 88% wasted)", "link")
        ui.find("L2 reads: n/a (it needs a GPU)", "link")

        ui.click("Show it in the source")
        await_selected(ui, "CUDA", "! out[FIXED ? i : across")
        await_selected(ui, "PTX", "! st.global.f32")
        assert selected(ui, "PTX").split(" | ")[1] == "7,168", "the heat is the excess sectors"

        # Selection is linked both ways, and the arrow keys move it.
        ui.click(ui.find(re.compile(r"^mov.u32 .*%tid.x"), "PTX"))
        await_selected(ui, "CUDA", "return blockIdx.x * blockDim.x + threadIdx.x;")
        assert any("%ctaid.x" in text for text in ui.texts("PTX linked"))
        ui.key("End")
        await_selected(ui, "PTX", "ret;")
        ui.key("ctrl+f")
        ui.type("LD.GLOBAL")
        await_selected(ui, "PTX", "ld.global.f32")
        await_selected(ui, "CUDA", "// columns")

        ui.key("ctrl+l")
        ui.find("Find a kernel")
        ui.type("tile<")
        ui.gone("columns<false>", "cell")
        ui.key("Return")
        await_selected(ui, "CUDA", "// tile")
        ui.click("Occupancy")
        ui.find("Threads per block: 256 → 100.0%", "curve")
        ui.click("Roofline")
        dot = ui.find(re.compile("product<false>"), "dot")
        ui.click(dot)
        ui.find(dot.text, "label")

        ui.click("Launches")
        ui.click(re.compile("^trips<false> · "))
        await_selected(ui, "CUDA", "// trips")


def compare(before, after):
    with Viewer(after, before, size=(1300, 800)) as ui:
        ui.click(ui.find("tile<false>", "cell"))
        ui.find(re.compile(r"^\d+ · tile<false>$"))
        ui.click("Set as baseline")
        ui.find("\N{MULTIPLICATION SIGN} baseline")
        # The baseline outlives its tab.
        ui.key("ctrl+w")
        ui.click(ui.find("tile<true>", "cell"), count=2)
        ui.find(re.compile(r"^Baseline: before.acurep, \d+ · tile<false>$"))
        ui.find("baseline 31,744")  # 32 blocks store 32 rows, each in 31 passes too many.
        ui.find("Bank conflicts in shared stores")
        ui.click("Memory")
        ui.find("Shared stores: 1.02 k wavefronts (1 per request) \N{MINUS SIGN}96.9%", "link")
        ui.click("Source")
        ui.find("From Baseline", "column")
        ui.click("Raw")
        ui.key("ctrl+f")
        ui.type("conflicts_pipe_lsu_mem_shared_op_st")
        ui.until(lambda: column(ui, r"^-?[\d,.]+$") == ["0", "31,744", "-100.0"], "the change")
        ui.key("ctrl+shift+b")
        ui.until(lambda: column(ui, r"^-?[\d,.]+$") == ["0"], "no baseline")


def measured(report, duration, samples, stall):
    """The arguments are what SQL finds in the report, for its longest launch."""
    with Viewer("--theme", "dark", "--page", "details", report, size=(1300, 1100)) as ui:
        ui.find("GPU")
        ui.find(duration)
        ui.find(re.compile(r"^Compute \(SM\): "), "bar")
        assert not ui.matches(re.compile("PTX"), "label"), "no row is for the other back end"
        ui.click("Source")
        ui.click("Instructions")
        ui.gone(re.compile(""), "CUDA")
        ui.click(ui.find(re.compile(""), "SASS"))
        ui.key(*["shift+F4"] * 40)
        ui.until(lambda: selected(ui, "SASS").split(" | ")[1] == samples, "the hottest row")
        ui.until(lambda: ui.texts("bar")[0].endswith(f": {stall}"), "its main stall")
        ui.click("Topology")
        ui.find("PCIe")


def odd(report):
    with Viewer(report, size=(1100, 700)) as ui:
        ui.find("<b>k&amp;\\xFF", "cell")
        ui.key("ctrl+b")
        for page in range(1, 9):
            ui.key(f"ctrl+{page}")
            ui.find(re.compile(r"^Baseline: \d+ · <b>k&amp;"))
            ui.find("This launch's values are incomplete: <i>it faulted")


main({"browse": browse, "compare": compare, "measured": measured, "odd": odd})
