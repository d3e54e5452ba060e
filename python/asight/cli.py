"""The asight command."""

import argparse
import pathlib
import signal
import sys
import warnings

import asight


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def run_fleet(options: argparse.Namespace) -> int:
    from asight import fleet
    from asight.fleet.show import as_json, as_text

    result = fleet.analyze(
        options.folder,
        scheduler=options.scheduler,
        workers=options.workers,
        timeout=options.timeout or fleet.DEFAULT_TIMEOUT,
    )
    print(as_json(result) if options.format == "json" else as_text(result))
    if result.ranks.empty:
        raise asight.AsightError(f"no file in {options.folder} could be read")
    return 0


def run_parquet(options: argparse.Namespace) -> int:
    name = options.report.name.removesuffix(".gz")
    folder = options.output or options.report.with_name(name).with_suffix(".parquet")
    with asight.open(options.report) as report:
        paths = report.to_parquet(folder, overwrite=options.force_overwrite)
    print(f"asight: wrote {', '.join(path.stem for path in paths)} in {folder}", file=sys.stderr)
    return 0


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="asight", description=asight.__doc__)
    parser.add_argument("-v", "--version", action="version", version=f"asight {asight.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    summary = "Find the stragglers and slow GPUs among a job's ranks."
    fleet = commands.add_parser("fleet", help=summary, description=summary)
    fleet.set_defaults(run=run_fleet)
    fleet.add_argument("folder", metavar="DIR", help="where the workers find the ranks' files")
    fleet.add_argument("-f", "--format", choices=["text", "json"], default="text")
    cluster = fleet.add_mutually_exclusive_group()
    cluster.add_argument("--scheduler", metavar="ADDRESS", help="a running Dask scheduler")
    cluster.add_argument(
        "--workers",
        type=positive,
        metavar="N",
        help="of the local cluster (default: a core each, up to 8)",
    )
    fleet.add_argument(
        "--timeout", type=positive, metavar="SECONDS", help="for each file (default: 3600)"
    )

    summary = "Write a report's data frames as Parquet files."
    parquet = commands.add_parser("parquet", help=summary, description=summary)
    parquet.set_defaults(run=run_parquet)
    parquet.add_argument("report", metavar="FILE", type=pathlib.Path, help="a report or a trace")
    parquet.add_argument(
        "-o", "--output", metavar="DIR", help="default: its name, ending in .parquet"
    )
    parquet.add_argument(
        "-f", "--force-overwrite", action="store_true", help="replace an earlier export"
    )
    return parser


def main() -> int:
    options = make_parser().parse_args()
    warnings.formatwarning = lambda message, *where, **line: f"asight: {message}\n"
    try:
        status: int = options.run(options)
    except (asight.AsightError, OSError) as error:
        print(f"asight: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
