"""One report, as data frames."""

from __future__ import annotations

import contextlib
import json
import os
import pathlib
import sqlite3
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from asight.tables import LATER_TABLES, TABLES, Table
from asight.tools import AsightError, Path, run_asys

# They take a second to import, and the workers of a fleet need neither.
if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

APPLICATION_ID = b"ASYS"
FORMAT_VERSION = 1
BATCH_ROWS = 32 * 1024
# A crafted view can run for ever, so a frame gets steps in proportion to the file.
STEPS_PER_TICK = 100_000
STEPS_PER_BYTE = 200


def is_report(path: pathlib.Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3") and header[68:] == APPLICATION_ID


def arrow_schema(table: Table) -> pa.Schema:
    import pyarrow as pa

    types = {"integer": pa.int64(), "real": pa.float64(), "text": pa.string(), "flag": pa.bool_()}
    return pa.schema([(column.name, types[column.kind]) for column in table.columns])


class Report:
    """A report, or a trace that `asys import` reads. Times are integer nanoseconds."""

    def __init__(self, path: Path) -> None:
        self.path = pathlib.Path(path)
        self._cleanup = contextlib.ExitStack()
        try:
            self._file = self.path.absolute() if is_report(self.path) else self._import()
            with self._reading():
                self._connect()
        except BaseException:
            self.close()
            raise

    def _import(self) -> pathlib.Path:
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="asight-"))
        imported = pathlib.Path(folder, "imported.asysrep")
        run_asys("import", "-o", str(imported), file=self.path)
        return imported

    def _connect(self) -> None:
        # Locks fail on some network file systems, and a finished report needs none.
        self._db = sqlite3.connect(f"{self._file.as_uri()}?immutable=1", uri=True)
        self._cleanup.callback(self._db.close)
        self._db.text_factory = lambda text: text.decode(errors="backslashreplace")
        self._db.execute("PRAGMA trusted_schema = OFF")
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise AsightError(f"{self.path} has format version {version}; use a newer Asight")
        self._stored = {name for (name,) in self._db.execute("SELECT name FROM sqlite_master")}
        for name, columns in LATER_TABLES.items():
            if name not in self._stored:
                self._db.execute(f"CREATE TEMP TABLE {name} ({columns})")
        self.meta: dict[str, Any] = dict(self._select("SELECT name, value FROM asight_meta"))
        """The facts of the run, as in asight_meta."""
        losses = "SELECT count, message FROM asight_diagnostics WHERE count > 0"
        for count, message in self._select(losses).fetchall():
            warnings.warn(f"{self.path} lost {count}: {message}", stacklevel=4)
        if self.meta.get("state") != "complete":
            warnings.warn(f"{self.path} is of a run that had not ended", stacklevel=4)

    def _select(self, query: str) -> sqlite3.Cursor:
        ticks = iter(range(100 + self._file.stat().st_size * STEPS_PER_BYTE // STEPS_PER_TICK))
        self._db.set_progress_handler(lambda: next(ticks, None) is None, STEPS_PER_TICK)
        return self._db.execute(query)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise AsightError(f"cannot read {self.path}: {error}") from error

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Report:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"asight.open({str(self.path)!r})"

    @property
    def tables(self) -> list[str]:
        """The names of the frames that have rows."""
        with self._reading():
            return [
                name
                for name, table in TABLES.items()
                if table.source in self._stored
                and self._select(f"SELECT 1 FROM {table.source} LIMIT 1").fetchone()
            ]

    def batches(self, name: str) -> pa.RecordBatchReader:
        """Streams a frame that may be too large for memory, a thread or stream at a time."""
        import pyarrow as pa

        if name not in TABLES:
            raise AsightError(f"there is no frame {name!r}; the frames are {', '.join(TABLES)}")
        table = TABLES[name]
        schema = arrow_schema(table)

        def read() -> Iterator[pa.RecordBatch]:
            with self._reading():
                cursor = self._select(table.select()) if table.source in self._stored else None
                while cursor and (rows := cursor.fetchmany(BATCH_ROWS)):
                    yield pa.record_batch(
                        [
                            pa.array(values, pa.int64()).cast(field.type)
                            if field.type == pa.bool_()
                            else pa.array(values, field.type)
                            for field, values in zip(schema, zip(*rows, strict=True), strict=True)
                        ],
                        schema=schema,
                    )

        return pa.RecordBatchReader.from_batches(schema, read())

    def frame(self, name: str) -> pd.DataFrame:
        """Events come in the order of their starts. Integers stay exact where some are missing."""
        import pandas as pd
        import pyarrow as pa

        rows = self.batches(name).read_all()
        if "start" in rows.column_names:
            rows = rows.sort_by([("start", "ascending"), ("end", "descending")])
        exact = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
        frame: pd.DataFrame = rows.to_pandas(types_mapper=exact.get)
        return frame

    @property
    def kernels(self) -> pd.DataFrame:
        return self.frame("kernels")

    @property
    def copies(self) -> pd.DataFrame:
        return self.frame("copies")

    @property
    def calls(self) -> pd.DataFrame:
        return self.frame("calls")

    @property
    def ranges(self) -> pd.DataFrame:
        return self.frame("ranges")

    @property
    def collectives(self) -> pd.DataFrame:
        return self.frame("collectives")

    @property
    def memory(self) -> pd.DataFrame:
        return self.frame("memory")

    @property
    def metrics(self) -> pd.DataFrame:
        return self.frame("metrics")

    def sql(
        self, query: str, parameters: Sequence[object] | Mapping[str, object] = ()
    ) -> pd.DataFrame:
        """Runs a query on the report's own tables, or its views with nsys's names."""
        import pandas as pd

        with self._reading():
            # It returns to Python now and then, so that Ctrl-C works.
            self._db.set_progress_handler(lambda: False, STEPS_PER_TICK)
            cursor = self._db.execute(query, parameters)
            names = [column[0] for column in cursor.description or ()]
            return pd.DataFrame(cursor.fetchall(), columns=names, dtype=object).convert_dtypes()

    def stats(
        self, report: str, *, time: str | None = None, range: str | None = None
    ) -> pd.DataFrame:
        """One report of `asys stats`, as in "cuda_gpu_kern_sum:base", with its two filters."""
        import pandas as pd

        if "," in report:
            raise AsightError("stats takes one report at a time")
        options = [f"--report={report}", "--format=json"]
        options += [f"--filter-time={time}"] if time else []
        options += [f"--filter-nvtx={range}"] if range else []
        rows = json.loads(run_asys("stats", *options, file=self._file))
        return pd.DataFrame(rows, dtype=object).convert_dtypes()

    def analyze(self) -> dict[str, Any]:
        """The JSON of `asys analyze`."""
        analysis: dict[str, Any] = json.loads(run_asys("analyze", "--format=json", file=self._file))
        return analysis

    def to_parquet(self, folder: Path, *, overwrite: bool = False) -> list[pathlib.Path]:
        """Streams each frame that has rows to FOLDER/NAME.parquet, and returns those paths."""
        import pyarrow.parquet as pq

        every = {name: pathlib.Path(folder, f"{name}.parquet") for name in TABLES}
        existing = [path for path in every.values() if path.exists()]
        if existing and not overwrite:
            raise AsightError(
                f"{existing[0]} exists; ask to overwrite it, or choose another folder"
            )
        os.makedirs(folder, exist_ok=True)
        names = self.tables
        # All are written before any is replaced, so that the folder never mixes two reports.
        with tempfile.TemporaryDirectory(prefix=".asight-", dir=folder) as drafts:
            for name in names:
                batches = self.batches(name)
                schema = batches.schema.with_metadata(
                    {"asight": json.dumps(self.meta, default=str)}
                )
                # Arrow would take a name with a colon for a URI.
                with (
                    pathlib.Path(drafts, name).open("wb") as file,
                    pq.ParquetWriter(file, schema, compression="zstd") as writer,
                ):
                    for batch in batches:
                        writer.write_batch(batch)
            for path in existing:
                path.unlink()
            for name in names:
                os.replace(f"{drafts}/{name}", every[name])
        return [every[name] for name in names]


def open(path: Path) -> Report:
    """Opens a report, an nsys SQLite export, Chrome JSON or a Perfetto trace."""
    return Report(path)
