"""Turns the tables that `berm __describe` prints into a JSON Schema for berm.yaml.

The schema accepts all that berm accepts. It knows each value's form, but not whether a path exists, an
address is well formed or may be opened, or an amount is within bounds.
"""
import json
import re
import sys
from typing import Any

Schema = dict[str, Any]


def any_case(*words: str) -> str:
    """JSON Schema's patterns have no flag for it."""
    return "(" + "|".join("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in words) + ")"


def text(pattern: str) -> Schema:
    return {"type": "string", "pattern": f"^({pattern})$"}


def one_of(*words: str) -> list[Schema]:
    """Editors offer the members of an enum."""
    return [{"enum": list(words)}, text(any_case(*words))]


def amount(units: str) -> list[Schema]:
    return [{"type": "number", "minimum": 1}, text(rf"{DECIMAL} *{any_case(*units.split())}? *")]


DECIMAL = r"(?=[0-9.]*[1-9])([0-9]+\.?[0-9]*|\.[0-9]+)"
PORT = r"(?=[0-9]{1,5}(:|$))0*([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
LABELS = r"([\w-]+\.)*(?![0-9]+\.?(:|$))[\w-]+\.?"
IPV4 = r"[0-9]{1,3}(\.[0-9]{1,3}){3}"
IPV6 = r"[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*"
BITS = r"/[0-9]{1,5}"
ADDRESS = rf"({IPV4}({BITS})?|\[{IPV6}({BITS})?\]|{IPV6}{BITS})(:{PORT})?|{IPV6}"
VARIABLE = r"[A-Za-z_.-][\w.-]*"

# berm reads every scalar as text, so `session: 7` and `secret: true` are fine.
BOOLEAN: Schema = {"type": "boolean"}
DASHED: Schema = {"type": "integer", "maximum": -1}  # a name may start with a dash
NULL: Schema = {"type": "null"}
ANYTHING: list[Schema] = [{"type": ["string", "number", "boolean"], "minLength": 1}]

# By the name that the table of keys gives the value.
FORMS: dict[str, list[Schema]] = {
    "SIZE": amount("b k kb kib m mb mib g gb gib t tb tib"),
    "TIME": amount("ms s sec m min h d"),
    "N": [{"type": "integer", "minimum": 1}, text("0*[1-9][0-9]* *")],
    "PORT": [{"type": "integer", "minimum": 1, "maximum": 65535}, text(f"{PORT}(:{PORT})?")],
    "PATTERN": [{"type": ["number", "boolean"]}, text(r"(?![/~])(?!(.*/)?\.\.(/|$))[\s\S]+")],
}


def forms_by_key(tables: Schema) -> dict[str, list[Schema]]:
    presets = {"enum": ["@" + preset["name"] for preset in tables["presets"]]}
    destination = [presets, BOOLEAN, DASHED, text(rf"(\*|(\*\.)?{LABELS})(:{PORT})?|{ADDRESS}")]
    pairs = {"type": "object", "propertyNames": text(rf"{VARIABLE}(=[\s\S]*)?"),
             "additionalProperties": {"type": ["string", "number", "boolean", "null"]}}
    names = [key["name"] for key in tables["keys"] if key["is_flag"]]
    outcome = any_case(*next(key for key in tables["keys"] if key["name"] == "fail-on")["argument"].split(","))
    return {
        "allow": destination,
        "deny": destination,
        "allow-private": [presets, BOOLEAN, DASHED, text(rf"{LABELS}(:{PORT})?|{ADDRESS}")],
        "env": [BOOLEAN, DASHED, text(rf"{VARIABLE}(=[\s\S]*)?"), pairs],
        "secret": [BOOLEAN, DASHED, text(VARIABLE)],
        "profile": [BOOLEAN, {"type": "integer", "minimum": 0}, text(r"[A-Za-z0-9][\w-]{0,63}")],
        "cpus": [{"type": "number", "minimum": 0.01}, text(f"{DECIMAL} *")],
        "session": [BOOLEAN, {"type": "number", "minimum": 0}, text(r"[A-Za-z0-9][\w./-]{0,99}")],
        "fail-on": [text(f",* *{outcome} *(,+ *{outcome} *)*,*")],
        "lock": [{"enum": names}, text("|".join(name.replace("-", "[-_]") for name in names))],
    }


def forms_of(argument: str | None) -> list[Schema]:
    if argument is None:
        return [BOOLEAN, text(any_case("true", "false", "yes", "no", "on", "off"))]
    parts = argument.split("|")
    choices = [part for part in parts if re.fullmatch("[a-z-]+", part)]
    if choices == parts:
        return one_of(*choices)
    return FORMS.get(parts[0], ANYTHING) + ([{"enum": choices}] if choices else [])


def make_schema(tables: Schema) -> Schema:
    special = forms_by_key(tables)
    properties: Schema = {"version": {"description": "the version of this format", "enum": [1, "1"]}}
    for key in tables["keys"]:
        if not key["in_files"]:
            continue
        name = key["name"]
        forms = [*(special.get(name) or forms_of(key["argument"])), NULL]
        if key["is_list"]:
            forms = [*forms, {"type": "array", "items": {"anyOf": forms}}]
        properties[name] = {"description": key["help"] or "see berm.yaml(5)", "anyOf": forms}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "berm.yaml",
        "description": f"A policy file for berm {tables['version']}",
        "type": ["object", "null"],
        "properties": properties,
        "patternProperties": {f"^{name.replace('-', '_')}$": {"$ref": f"#/properties/{name}"}
                              for name in properties if "-" in name},
        "additionalProperties": False,
    }


if __name__ == "__main__":
    print(json.dumps(make_schema(json.load(sys.stdin)), indent=2))
