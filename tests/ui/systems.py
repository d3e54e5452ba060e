"""What a user does with a timeline report. Each function is a test of tests/cli/viewer.bats."""

import csv
import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from driver import Viewer, main

MS = 1000 * 1000
STEPS = 6
MARKUP = '<b>bold</b> & "x"'


def write_trace(path, gemm=3000, **facts):
    """Steps of 20 ms: loading for 10, two kernels, and a collective that waits for the second."""
    events = []

    def add(category, name, start, length, tid=100, **arguments):
        pid = 0 if "stream" in arguments else 100
        place = {"pid": pid, "tid": arguments.get("stream", tid), "ts": 10**6 + start}
        events.append(
            {"ph": "X", "cat": category, "name": name, **place, "dur": length, "args": arguments}
        )

    def launch(name, at, start, length, stream=7):
        correlation = len(events)
        add("cuda_runtime", "cudaLaunchKernel", at, 200, correlation=correlation)
        on_gpu = {"stream": stream, "device": 0, "correlation": correlation}
        add("kernel", name, start, length, grid=[4, 2, 1], block=[128, 1, 1], **on_gpu)

    for step in range(STEPS):
        now = step * 20000
        add("user_annotation", f"ProfilerStep#{step}", now, 20000)
        add("user_annotation", "enumerate(DataLoader)#__next__", now, 10000)
        add("user_annotation", MARKUP, now + 10000, 2000)
        launch("gemm", now + 10100, now + 10500, gemm)
        launch("softmax", now + 10500, now + 15000, 1000)
        record = len(events)
        add("cuda_runtime", "cudaEventRecord", now + 10800, 10, correlation=record)
        add("cuda_runtime", "cudaStreamWaitEvent", now + 10900, 10, correlation=record + 1)
        awaited = {"wait_on_stream": 7, "wait_on_cuda_event_record_corr_id": record}
        waiter = {"stream": 20, "device": 0, "correlation": record + 1}
        kind = {"cuda_sync_kind": "Stream Wait Event"}
        add("cuda_sync", "Stream Wait Event", now + 10900, 5, **kind, **awaited, **waiter)
        launch("ncclKernel_AllReduce", now + 11000, now + 16000, 4000, stream=20)
    Path(path).write_text(json.dumps({"traceEvents": events, **facts}))
    return path


def view(ui):
    return tuple(map(int, ui.find(re.compile(""), "view").text.split()))


def length(ui):
    start, end = view(ui)
    return end - start


def x_of(ui, time):
    area = ui.find(re.compile(""), "view")
    start, end = map(int, area.text.split())
    return area.x + round((time - start) * area.width / (end - start))


def fact(ui, name):
    labels = ui.texts("label")
    return labels[labels.index(name) + 1] if name in labels else None


def moving():
    with Viewer(write_trace("job.json")) as ui:
        assert fact(ui, "Median step") == "20.0 ms"
        ui.find(re.compile("^1. The GPU waits for data"))
        ui.click("Show in the timeline")
        ui.find("Select no time")
        assert 10 * MS < length(ui) < 40 * MS
        ui.key("Escape", "Home")
        ui.gone("Select no time")
        whole = view(ui)
        assert whole[0] <= 0 and whole[1] >= 120 * MS
        ui.find("Kernels 20.0%", "figure")

        x = x_of(ui, 50 * MS)
        ui.click((x, 600), button=4, count=3)
        ui.until(lambda: length(ui) < 60 * MS)
        assert abs(x_of(ui, 50 * MS) - x) <= 2
        ui.drag((x, 600), (x - 200, 600))
        ui.until(lambda: abs(x_of(ui, 50 * MS) - (x - 200)) <= 2)
        before = view(ui)
        ui.key("d", "w")
        ui.until(lambda: view(ui)[0] > before[0] and length(ui) < before[1] - before[0])
        near = view(ui)
        ui.key("Home", "alt+Left")
        ui.until(lambda: view(ui) == near)
        ui.key("alt+Right")
        ui.until(lambda: view(ui) == whole)

        ruler = ui.find(re.compile(""), "view").y - 10
        ui.drag((x_of(ui, 30 * MS), ruler), (x_of(ui, 40 * MS), ruler))
        ui.find(re.compile(r"^Kernels (39|40)\.\d%"), "figure")
        ui.key("z")
        ui.until(lambda: 10 * MS < length(ui) < 11 * MS)

        ui.click("Stream 7")
        ui.gone("Kernels", "row")
        ui.key("space")
        ui.find("Kernels", "row")
        ui.key("Down", "Down", "p")
        ui.find("Kernels", "pinned")


def selecting():
    with Viewer("--page=timeline", write_trace("job.json")) as ui:
        ui.find(MARKUP, "event")
        ui.key("ctrl+f")
        ui.type("SOFTm\n")
        ui.until(lambda: fact(ui, "Start") == "15.000 000 ms")
        ui.find("Kernels 5.0%", "figure")
        ui.find("gemm", "dimmed")
        ui.key("F3", "F3")
        ui.until(lambda: fact(ui, "Start") in ("35.000 000 ms", "55.000 000 ms"))
        ui.key("ctrl+a", "BackSpace")
        ui.gone("gemm", "dimmed")

        ui.click("Show the whole run")
        ui.click(ui.matches("ncclKernel_AllReduce", "event")[2])
        ui.until(lambda: fact(ui, "Start") == "56.000 000 ms")
        assert fact(ui, "Grid").split()[::2] == ["4", "2", "1"]
        assert fact(ui, "Waited for") == "softmax"
        ui.find(MARKUP, "label")
        ui.click("Waited for")
        ui.until(lambda: fact(ui, "Awaited by") == "ncclKernel_AllReduce")
        ui.click("Copy acu command")
        assert ui.clipboard() == "acu --set full -k softmax -s 2 -c 1 -o kernel PROGRAM"
        ui.click("Launched by")
        ui.until(lambda: fact(ui, "Start") == "50.500 000 ms")
        ui.key("l")
        ui.until(lambda: fact(ui, "Start") == "55.000 000 ms")
        ui.key("Left")
        ui.until(lambda: fact(ui, "Start") == "50.500 000 ms" and fact(ui, "Duration") == "3.00 ms")


def remembering():
    subprocess.run(["asys", "import", "-q", write_trace("job.json")], check=True)
    digest = hashlib.sha256(Path("job.asysrep").read_bytes()).digest()
    with Viewer("--page=timeline", "job.asysrep", home=Path.cwd()) as ui:
        ui.move((x_of(ui, 70 * MS), 600))
        ui.key("m")
        ui.find("Name the mark")
        ui.type("<i>slow</i> here\n")
        x = ui.find("<i>slow</i> here", "mark").x
        assert abs(x - x_of(ui, 70 * MS)) <= 2
        ui.key("ctrl+f")
        ui.type("softmax\n")
        ui.find("Duration")
    assert hashlib.sha256(Path("job.asysrep").read_bytes()).digest() == digest

    shutil.copy("job.asysrep", "copy.asysrep")
    with Viewer("--page=timeline", "copy.asysrep", home=Path.cwd()) as ui:
        assert ui.find("<i>slow</i> here", "mark").x == x
        ui.click("Marks")
        ui.click("Remove the mark")
        ui.gone("<i>slow</i> here", "mark")
        ui.key("ctrl+f")
        ui.type("so")
        ui.find("", "completions")
        ui.key("Down", "Return")
        ui.find("softmax", "entry")
        ui.key("ctrl+w")
        ui.click("job.asysrep")
        ui.find("Median step")


def tables():
    files = write_trace("old.json"), write_trace("new.json", gemm=4000)
    with Viewer("--page=events", "--range=20ms/60ms", *files) as ui:
        ui.click("Filter by name")
        ui.type("gemm")
        ui.find("2 events")
        ui.click("Copy the table")
        rows = list(csv.DictReader(ui.clipboard().splitlines(), delimiter="\t"))
        assert [(row["Start (ns)"], row["Duration (ns)"]) for row in rows] == [
            ("30500000", "4000000"),
            ("50500000", "4000000"),
        ]
        ui.click(ui.find("gemm", "cell"))
        ui.key("Return")
        ui.until(lambda: fact(ui, "Start") == "30.500 000 ms")
        ui.key("Right")
        ui.until(lambda: fact(ui, "Start") == "35.000 000 ms", "the timeline to have the keys")
        ui.key("ctrl+3")
        ui.click("Tiles")
        ui.click("50.500 ms")
        ui.until(lambda: fact(ui, "Start") == "50.500 000 ms")

        ui.key("ctrl+5")
        ui.find("8.00 ms", "cell")
        ui.click("Select no time")
        ui.gone("8.00 ms", "cell")
        ui.click("No baseline")
        ui.click("Compare with old.json")
        ui.find("Baseline total")
        cells = ui.texts("cell")
        row = cells[cells.index("gemm") - 6 : cells.index("gemm")]
        assert row == ["18.0 ms", "300.0", "6.00 ms", "24.0 ms", "2", "6"], row


def ranks():
    for rank in 0, 1:
        job = {"rank": rank, "world_size": 2}
        write_trace(
            f"{rank}.json", 3000 + 1000 * rank, distributedInfo=job, host_name=f"node{rank}"
        )
    subprocess.run(["asys", "merge", "-q", "-o", "job", "0.json", "1.json"], check=True)
    with Viewer("--page=timeline", "job.asysrep") as ui:
        assert {"node0", "node1"} <= set(ui.texts("row"))
        ui.key("ctrl+5")
        ui.find("42.0 ms", "cell")
        ui.click("All threads")
        ui.click("Rank 1 · Process (100)")
        ui.gone("42.0 ms", "cell")
        cells = ui.texts("cell")
        assert cells[cells.index("gemm") - 7 :][:2] == ["24.0 ms", "6"], cells


def functions(report):
    with Viewer("--page=functions", report) as ui:
        whole, leaf = ui.find("All", "bar"), ui.find("leaf", "bar")
        assert leaf.y < whole.y and abs(leaf.width - whole.width / 2) <= 1
        ui.click("Icicle")
        ui.until(lambda: ui.find("leaf", "bar").y > ui.find("All", "bar").y)
        ui.click(ui.find("leaf", "bar"))
        ui.until(lambda: ui.find("leaf", "bar").width == whole.width)
        ui.click("Flat")
        ui.until(lambda: ui.texts("cell")[:5] == ["leaf", "75.0%", "3.00 ms", "75.0%", "3.00 ms"])
        cells = ui.texts("cell")
        assert cells[cells.index("walk") :][:3] == ["walk", "75.0%", "3.00 ms"], cells
        ui.click("Bottom up")
        ui.until(lambda: ui.texts("cell")[0:16:4] == ["leaf", "walk", "walk", "main"])
        ui.click("Top down")
        ui.until(lambda: ui.texts("cell")[0:18:6] == ["main", "walk", "walk"])


def nesting():
    """torch.profiler's with_stack=True has no samples, only calls within calls."""
    calls = [("a/t.py(1): main", 0, 100), ("a/t.py(7): walk", 10, 50), ("a/t.py(7): walk", 20, 10)]
    calls += [("lib/b.py(3): save", 70, 20)]
    kinds = {"python_function": calls, "user_annotation": [("step 1", 0, 30), ("step 2", 30, 60)]}
    events = [
        {
            "ph": "X",
            "cat": kind,
            "name": name,
            "pid": 1,
            "tid": 1,
            "ts": 1000 * start,
            "dur": 1000 * length,
        }
        for kind, ranges in kinds.items()
        for name, start, length in ranges
    ]
    Path("calls.json").write_text(json.dumps({"traceEvents": events}))
    with Viewer("--page=functions", "--range=25ms/75ms", "calls.json") as ui:
        whole = ui.find("All", "bar").width
        # The graph has the keys without a click.
        ui.key("Up", "Up")
        ui.until(lambda: ui.find("walk", "bar").width == whole)
        ui.click("Flat")
        ui.find("save", "cell")
        cells = ui.texts("cell")
        assert [cells[i::6] for i in (0, 2, 4, 5)] == [
            ["walk", "main", "save"],
            ["35.0 ms", "50.0 ms", "5.00 ms"],
            ["35.0 ms", "10.0 ms", "5.00 ms"],
            ["t.py:7", "t.py:1", "b.py:3"],
        ], cells
        ui.click("Python functions")
        ui.click("Ranges")
        ui.until(lambda: ui.texts("cell")[:3] == ["step N", "100.0%", "50.0 ms"])


def troubles(odd, damaged):
    # Blanks compress a thousandfold, so this takes minutes to read and little to write.
    blanks = b" " * 2**20 + b"{},"
    endless = gzip.compress(b"[" + blanks) + gzip.compress(blanks) * 30000
    Path("endless.json.gz").write_bytes(endless)
    os.mkdir("tmp")
    files = odd, damaged, "missing.asysrep", "endless.json.gz"
    with Viewer("--page=timeline", *files, wait=False, environment={"TMPDIR": "tmp"}) as ui:
        ui.until(lambda: any(item.text == "Importing" for item in ui.look()[0]))
        ui.key("ctrl+w")
        ui.find(re.compile("cannot open missing.asysrep"))
        descriptors = Path(f"/proc/{ui.process.pid}/fd")
        ui.until(lambda: not any("endless" in os.path.realpath(fd) for fd in descriptors.iterdir()))
        ui.key("ctrl+w")
        ui.find(re.compile(f"{damaged} is damaged"))
        ui.key("ctrl+w")
        ui.key("ctrl+f")
        ui.type("<i>\n")
        ui.find(re.compile(r'^a"b.+c,<i>.*\\xFFé$'), "label")
        for page in "1345":
            ui.key(f"ctrl+{page}")
            ui.items()
        ui.key("ctrl+w")
        ui.find("Open a report…")
        ui.until(lambda: not any(odd in os.path.realpath(fd) for fd in descriptors.iterdir()))
    assert not os.listdir("tmp")


if __name__ == "__main__":
    main(globals())
