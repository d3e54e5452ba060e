"""Usage: man_pages.py PROGRAM FOLDER

Write man pages for a program and each of its commands from their --help, so that the option
tables stay the one source.
"""

import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

HEADING = re.compile(r"^([A-Z].*):\n", re.MULTILINE)
# A term indented by two; its description follows after a gap, or on lines indented further.
ENTRY = re.compile(r"^  (\S.*?)(?:  +|\n {3,})(\S.*(?:\n {3,}.*)*)", re.MULTILINE)
# `  name summary`, where the longest name may leave no gap.
COMMAND = re.compile(r"^  (\S+) +(.*)", re.MULTILINE)


@dataclass
class Help:
    usage: str
    description: str
    sections: dict[str, str]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def read_help(*command: str | Path) -> Help:
    opening, *rest = HEADING.split(output_of(*command, "--help"))
    usage, description = opening.split("\n\n", 1)
    return Help(
        usage.removeprefix("Usage: "),
        description.strip(),
        dict(zip(rest[::2], rest[1::2], strict=True)),
    )


def escape(text: str) -> str:
    """Make roff print the text as it is, so that examples can be pasted into a shell."""
    for plain, roff in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"), ("~", r"\(ti"):
        text = text.replace(plain, roff)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def entry(term: str, description: str) -> str:
    return f".TP\n\\fB{escape(term)}\\fR\n{escape(' '.join(description.split()))}"


def section(heading: str, body: str) -> list[str]:
    lines = [f".SH {escape(heading.upper())}"]
    if heading in ("Commands", "Options"):
        pattern = COMMAND if heading == "Commands" else ENTRY
        lines += [entry(term, description) for term, description in pattern.findall(body)]
        body = pattern.sub("", body)
    if body.strip():
        lines += [".PP", ".nf", escape(textwrap.dedent(body).strip("\n")), ".fi"]
    return lines


def page(name: str, help_text: Help, version: str, all_names: list[str]) -> str:
    summary = " ".join(help_text.description.split()).split(". ")[0].removesuffix(".")
    lines = [
        f'.TH {escape(name.upper())} 1 "" "Asight {version}" "Asight Manual"',
        ".nh\n.ad l",
        f".SH NAME\n{escape(name)} \\- {escape(summary)}",
        f".SH SYNOPSIS\n{escape(help_text.usage)}",
        f".SH DESCRIPTION\n{escape(help_text.description)}",
    ]
    for heading, body in help_text.sections.items():
        lines += section(heading, body)
    others = [f"\\fB{escape(other)}\\fR(1)" for other in all_names if other != name]
    if others:
        lines += [".SH SEE ALSO", ",\n".join(others)]
    return "\n".join([*lines, ""])


def main(program: Path, folder: Path) -> None:
    version = output_of(program, "--version").split()[-1]
    helps = {program.name: read_help(program)}
    sections = helps[program.name].sections
    for command, _ in COMMAND.findall(sections.get("Commands", sections.get("Other commands", ""))):
        helps[f"{program.name}-{command}"] = read_help(program, command)
    for name, help_text in helps.items():
        (folder / f"{name}.1").write_text(page(name, help_text, version, list(helps)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
