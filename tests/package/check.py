"""The checks of package.bats that need no cluster. One process runs all, since imports are slow."""

import array
import json
import shutil
import sqlite3
import subprocess
import unittest
from pathlib import Path

import pandas as pd
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as perfetto
from ranks import Job

import asight
from asight.fleet.compare import compare
from asight.fleet.show import as_json, as_text
from asight.summary import Summary, list_files, summarise
from asight.tables import TABLES


def changed_copy(name, script):
    shutil.copy("run.asysrep", name)
    with sqlite3.connect(name) as db:
        db.executescript(script)
    return name


class Frames(unittest.TestCase):
    def test_every_frame_has_its_rows_with_exact_numbers(self):
        with asight.open("run.asysrep") as report:
            self.assertEqual(set(TABLES) - set(report.tables), {"diagnostics"})
            for name, table in TABLES.items():
                rows = report.sql(f"SELECT count(*) AS n FROM {table.source}")["n"][0]
                self.assertEqual((name, len(report.frame(name))), (name, rows))
            kernels = report.kernels
            self.assertTrue(kernels["start"].is_monotonic_increasing)
            self.assertEqual(
                kernels.groupby("gpu")["duration"].sum().to_dict(), {0: 31000003, 1: 8000000}
            )
            launches = kernels.merge(report.calls, on=["process", "correlation"])
            self.assertEqual(len(launches), len(kernels) - 1)
            self.assertEqual(report.collectives["communicator"][0], 1 << 62)
            self.assertEqual(report.copies["kind"][0], "Device-to-Host")
            across = report.ranges.set_index("name").loc["across"]
            self.assertEqual((across["domain"], across["rank"]), ("library", 3))
            self.assertIs(report.ranges.set_index("name").loc["tick", "end"], pd.NA)
            self.assertEqual(list(report.metrics["value"]), [70.5, 300])
            self.assertEqual(list(report.frame("python_samples")["holds_gil"]), [True])
            self.assertEqual(report.meta["host"], "node1")

    def test_traces_stats_and_analysis_come_through_asys(self):
        with asight.open("trace.json") as report:
            self.assertEqual(list(report.kernels["duration"]), [10007, 200000])
            self.assertIn("allreduce", json.loads(report.kernels["arguments"][1]).values())
            sums = report.stats("cuda_gpu_kern_sum:base", time="/500us")
            self.assertEqual(list(sums["Name"]), ["gemm"])
            self.assertEqual(report.analyze()["lanes"][0]["rank"], 5)

    def test_parquet_holds_the_frames_and_replaces_only_when_asked(self):
        with asight.open("run.asysrep") as report, asight.open("trace.json") as other:
            report.to_parquet("out")
            pd.testing.assert_frame_equal(
                pd.read_parquet("out/copies.parquet").convert_dtypes(),
                report.copies.convert_dtypes(),
            )
            self.assertRaisesRegex(asight.AsightError, "exists", other.to_parquet, "out")
            written = other.to_parquet("out", overwrite=True)
            self.assertTrue(other.to_parquet("at10:30")[0].exists())
        self.assertEqual(sorted(Path("out").iterdir()), sorted(written))

    def test_old_odd_and_lossy_reports_are_read(self):
        name = changed_copy(
            "odd #?.asysrep",
            """DROP TABLE asight_arguments; DROP TABLE asight_collectives;
            DROP TABLE asight_sources;
            UPDATE StringIds SET value = CAST(x'61ff' AS TEXT) WHERE id = 1;
            INSERT INTO asight_diagnostics VALUES ('spool_limit', 'It was full.', 5)""",
        )
        with self.assertWarnsRegex(UserWarning, "lost 5: It was full"), asight.open(name) as report:
            self.assertEqual(report.kernels["name"][0], "a\\xff")
            self.assertEqual(report.collectives.shape[0], 0)
            self.assertEqual(list(report.frame("processes")["host"]), ["node1", "node1"])

    def test_bad_files_are_refused_with_the_cause(self):
        Path("cut.asysrep").write_bytes(Path("run.asysrep").read_bytes()[:9000])
        endless = """DROP TABLE asight_meta; CREATE VIEW asight_meta AS WITH RECURSIVE
            r (name, value) AS (SELECT 1, 1 UNION ALL SELECT 1, 1 FROM r)
            SELECT * FROM r WHERE name = 2"""
        for name, cause in (
            ("absent", "No such file"),
            ("cut.asysrep", "cannot read cut.asysrep"),
            (changed_copy("new.asysrep", "PRAGMA user_version = 99"), "newer Asight"),
            (changed_copy("endless.asysrep", endless), "interrupted"),
        ):
            self.assertRaisesRegex(asight.AsightError, cause, asight.open, name)


class Perfetto(unittest.TestCase):
    def test_the_export_has_only_published_fields_and_its_slices_nest(self):
        data = subprocess.check_output(
            ["asys", "export", "-t", "perfetto", "-o", "-", "run.asysrep"]
        )
        trace = perfetto.Trace.FromString(data)
        size = trace.ByteSize()
        trace.DiscardUnknownFields()
        self.assertEqual(trace.ByteSize(), size)
        names, opened, last, slices, samples = {}, {}, {}, [], 0
        for packet in trace.packet:
            names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
            samples += packet.perf_sample.HasField("callstack_iid")
            if packet.HasField("track_descriptor"):
                opened[packet.track_descriptor.uuid] = []
            event = packet.track_event
            if event.type == event.TYPE_SLICE_BEGIN:
                opened[event.track_uuid].append((names[event.name_iid], packet.timestamp))
            elif event.type == event.TYPE_SLICE_END:
                slices.append((*opened[event.track_uuid].pop(), packet.timestamp))
            if event.type:
                self.assertGreaterEqual(packet.timestamp, last.get(event.track_uuid, 0))
                last[event.track_uuid] = packet.timestamp
        with asight.open("run.asysrep") as report:
            events = pd.concat([report.kernels, report.ranges.dropna(subset="end")])
        self.assertLessEqual(
            set(events[["name", "start", "end"]].itertuples(index=False)), set(slices)
        )
        self.assertEqual(samples, 3)

    def test_a_trace_as_its_sdk_writes_them_is_imported(self):
        trace = perfetto.Trace()

        def add(**fields):
            return trace.packet.add(trusted_packet_sequence_id=2, **fields)

        clocks = [
            {"clock_id": 6, "timestamp": 9_000_000},
            {"clock_id": 64, "timestamp": 50, "is_incremental": True, "unit_multiplier_ns": 1000},
        ]
        defaults = {"timestamp_clock_id": 64, "track_event_defaults": {"track_uuid": 1 << 63}}
        add(sequence_flags=1, trace_packet_defaults=defaults, clock_snapshot={"clocks": clocks})
        add(track_descriptor={"uuid": 1 << 63, "thread": {"pid": 4, "tid": 5, "thread_name": "io"}})
        add(track_descriptor={"uuid": 2, "name": "depth", "counter": {"is_incremental": True}})
        nested = {"name": "a", "dict_entries": [{"name": "b", "array_values": [{"int_value": -1}]}]}
        begin = {"type": 1, "name_iid": 1, "categories": ["disk"], "debug_annotations": [nested]}
        add(
            timestamp=1,
            track_event=begin,
            interned_data={"event_names": [{"iid": 1, "name": "read"}]},
        )
        for _ in range(2):
            add(timestamp=1, track_event={"type": 4, "track_uuid": 2, "counter_value": 3})
        add(timestamp=9_010_000, timestamp_clock_id=6, track_event={"type": 2})
        Path("sdk.pftrace").write_bytes(trace.SerializeToString())
        with asight.open("sdk.pftrace") as report:
            found = report.ranges[
                ["name", "domain", "duration", "tid", "arguments"]
            ].values.tolist()
            self.assertEqual(found, [["read", "disk", 9000, 5, '{"a":{"b":[-1]}}']])
            self.assertEqual(
                report.metrics[["start", "value"]].values.tolist(), [[1000, 3], [2000, 6]]
            )


def summaries(**settings):
    shutil.rmtree("job", ignore_errors=True)
    Job(**settings).write(Path("job"))
    return [summarise(file, 60) for file in list_files("job")]


class Ranks(unittest.TestCase):
    def test_a_healthy_job_has_no_culprit(self):
        for seed, ranks in enumerate((1, 2, 3, 12)):
            fleet = compare(summaries(seed=seed, ranks=ranks, steps=4))
            self.assertEqual((len(fleet.ranks), fleet.stragglers, fleet.slow_gpus), (ranks, [], []))
        self.assertRegex(as_text(fleet), "Stragglers +None")

    def test_a_straggler_is_found_with_its_delay_and_cause(self):
        for settings in {"ranks": 2}, {"numbered": 0, "stagger": 1}:
            fleet = compare(summaries(straggler=1, **settings))
            ((rank, late, cause),) = [(s.rank, s.late_ns, s.cause) for s in fleet.stragglers]
            self.assertEqual(
                (rank, round(late / 1e6), cause, fleet.slow_gpus), (1, 3, "data_loading", [])
            )

    def test_steps_that_a_peer_lacks_do_not_thin_out_a_straggler(self):
        found = summaries(ranks=2, straggler=1)
        (peer,) = [summary.lanes[0] for summary in found if summary.lanes[0].rank == 0]
        kept = peer.in_steps.index(peer.in_steps[-1])
        for column in peer.keys, peer.durations, peer.in_steps:
            del column[:kept]
        self.assertEqual([round(s.late_ns / 1e6) for s in compare(found).stragglers], [3])

    def test_findings_of_one_rule_stay_apart_and_no_file_is_dropped_silently(self):
        found = summaries(ranks=3, steps=2)
        first, second, third = (summary.lanes[0] for summary in found)
        first.findings, second.findings = [("ppu_gaps", "a", 0.3)], [("ppu_gaps", "b", 0.1)]
        third.has_gpu = False
        fleet = compare(found)
        self.assertEqual([(p.title, p.ranks) for p in fleet.problems], [("a", 1), ("b", 1)])
        self.assertIn(f"{third.file}: left out, for having no GPU work.", fleet.notes)

    def test_a_slow_gpu_is_told_from_a_late_host(self):
        fleet = compare(summaries(ranks=6, straggler=1, slow_gpu=4))
        self.assertEqual(
            [(gpu.rank, round(gpu.slowdown, 1)) for gpu in fleet.slow_gpus], [(4, 1.3)]
        )
        self.assertEqual(
            {s.rank: s.cause for s in fleet.stragglers}, {1: "data_loading", 4: "compute"}
        )

    def test_those_whom_a_straggler_holds_up_are_not_blamed(self):
        found = summaries(ranks=6, straggler=1)
        lanes = {summary.lanes[0].rank: summary.lanes[0] for summary in found}
        lanes[2].durations = array.array("q", lanes[1].durations)
        self.assertEqual([straggler.rank for straggler in compare(found).stragglers], [1])

    def test_the_rank_that_never_came_is_named(self):
        found = summaries(steps=2)
        for lane in (summary.lanes[0] for summary in found if summary.lanes[0].rank != 2):
            (group,) = lane.last_entered
            lane.last_entered[group] = 6
            lane.unfinished.append((group, 6, "AllReduce"))
        self.assertRegex(
            as_text(compare(found)),
            "Stuck +Rank 2 on node0 never entered AllReduce 6 .*\\s+3 ranks",
        )

    def test_with_no_numbers_it_is_the_rank_that_does_not_wait(self):
        found = summaries(steps=2, numbered=0)
        for lane in (summary.lanes[0] for summary in found if summary.lanes[0].rank != 2):
            lane.waits_in = "AllReduce"
        self.assertEqual([absence.rank for absence in compare(found).absences], [2])

    def test_a_rank_counts_once_and_names_stay_text(self):
        summaries(straggler=3)
        subprocess.run(
            "asys import -q job/rank0.json; asys merge -q -o job/all job/*.json",
            shell=True,
            check=True,
        )
        found = [summarise(file, 60) for file in list_files("job")]
        fleet = compare([*found, Summary("a\x1b\udcff", damage="it is odd")])
        self.assertEqual(
            [Path(file).name for file in fleet.ranks["file"][:2]], ["rank0.asysrep", "rank1.json"]
        )
        self.assertEqual([row["rank"] for row in json.loads(as_json(fleet))["ranks"]], [0, 1, 2, 3])
        self.assertIn("a\\x1b\\udcff: it is odd", as_text(fleet))


if __name__ == "__main__":
    unittest.main(warnings="error")
