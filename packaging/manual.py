"""usage: berm __describe | manual.py TEMPLATE SECONDS

Fills the @NAME@ marks of a manual page from berm's tables. SECONDS since 1970 give the page's date.
"""
import json
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]

ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", '"': r"\(dq"})


def escaped(line: str) -> str:
    return (r"\&" if line.startswith(".") else "") + line.translate(ESCAPES)


def prose(words: str) -> Iterator[str]:
    """Short lines, each sentence starting its own, as roff likes them."""
    for sentence in re.split(r"(?<=\.) (?=\S)", " ".join(words.replace("`", "").split())):
        line = ""
        for word in map(escaped, sentence.split()):
            if line and len(line) + len(word) >= 78:
                yield line
                line = ""
            line += (" " if line else "") + word
        yield line


def entry(name: str, argument: str | None, words: str) -> Iterator[str]:
    yield ".TP"
    yield rf"\fB{escaped(name)}\fR" + (rf" \fI{escaped(argument)}\fR" if argument else "")
    yield from prose(words)


def commands(tables: Row) -> Iterator[str]:
    for command in tables["commands"]:
        yield f'.SS "berm {command["name"]}"'
        yield rf"\fBberm {command['name']}\fR {escaped(command['usage'])}"
        summary = command["summary"][0].upper() + command["summary"][1:]
        keys = "\n\nIt takes all the POLICY OPTIONS." if command["takes_keys"] else ""
        for paragraph in f"{summary}. {command['details']}{keys}".split("\n\n"):
            if paragraph.strip():
                yield ".PP"
                yield from prose(paragraph)
        for flag in command["flags"]:
            names = ", ".join(filter(None, (flag["short_name"], flag["name"])))
            yield from entry(names, flag["argument"], flag["help"])
        yield from (".PP", ".RS 2", ".EX", *map(escaped, command["examples"].splitlines()), ".EE", ".RE")


def options(tables: Row) -> Iterator[str]:
    for key in tables["keys"]:
        if key["is_flag"] and key["help"]:
            yield from entry("--" + key["name"], key["argument"],
                             key["help"] + (" (may be repeated)" if key["is_list"] else ""))


def keys(tables: Row) -> Iterator[str]:
    for key in tables["keys"]:
        if key["in_files"] and key["help"]:
            value = key["argument"] or "true|false"
            default = f" (default: {key['usual']})" if key["usual"] and "default" not in key["help"] else ""
            words = re.sub(rf"^--{key['name']}=", "", key["help"])
            yield from entry(key["name"] + ":", f"[{value}, ...]" if key["is_list"] else value, words + default)


def fill(template: str, tables: Row, seconds: int) -> str:
    parts = {
        "VERSION": [tables["version"]],
        "DATE": [time.strftime("%Y-%m-%d", time.gmtime(seconds))],
        "COMMANDS": commands(tables),
        "OPTIONS": options(tables),
        "KEYS": keys(tables),
        "PRESETS": prose(", ".join("@" + preset["name"] for preset in tables["presets"]) + "."),
    }
    return re.sub("@([A-Z]+)@", lambda mark: "\n".join(parts[mark[1]]), template)


if __name__ == "__main__":
    sys.stdout.write(fill(Path(sys.argv[1]).read_text(), json.load(sys.stdin), int(sys.argv[2])))
