"""The JSON Schema for berm.yaml agrees with berm's own parser."""
import json

import jsonschema  # type: ignore[import]
import pytest

from harness.checks import output
from workstation import layout

VALUES: list[object] = [
    None, True, 0, 1, 1.5, -1, 70000, "", "yes", "OFF", "public", "Strict", "plan", "basic", "auto", "512M", "1.5 gib",
    "0G", "10m", "2x", "held, anomaly", "helds", "A=b c", "1A", "a b", "@npm", "@nope", "*", "*.a.test:443", "a.*.test",
    "a.test:0", "a.test:65536", "http://a.test", "10.1.2.3:80", "10.0.0.0/8", "[fd00::3]:443", "fd00::/8", "3000:80",
    "/usr", "../up", "allow_private", [], [None], ["net", "live"], [["net"]], {"A": 1, "B": None}, {"1A": 1}, {"A": []},
]
# What a schema cannot know.
BEYOND = ("No such file or directory", "is not a folder", "no profile", "can lock keys")


@pytest.fixture
def schema(user_box):
    tables = output(user_box.berm("__describe"))
    made = json.loads(output(user_box.host(["python3", "-B", layout.CHECKOUT / "packaging/schema.py"], input=tables)))
    jsonschema.Draft7Validator.check_schema(made)
    return made


def disagreements(box, schema, documents):
    """JSON is YAML. `trust --revoke` is the quickest command that loads a policy."""
    for number, document in enumerate(documents):
        box.write(f"cases/{number}", json.dumps(document))
    script = f'for n in $(seq 0 {len(documents) - 1}); do berm trust --revoke --policy cases/$n 2>&1; echo "=="; done'
    answers = output(box.host(script, timeout=300)).split("==\n")
    validator = jsonschema.Draft7Validator(schema)
    verdicts = [(document, f"cases/{number}:1: " not in answers[number], answers[number])
                for number, document in enumerate(documents)]
    assert {good for _, good, _ in verdicts} == {True, False}
    return [(document, said) for document, good, said in verdicts
            if validator.is_valid(document) != good and (good or not any(words in said for words in BEYOND))]


def test_schema_agrees_with_berm_on_every_key_and_value(user_box, schema):
    names = schema["properties"]
    assert disagreements(user_box, schema, [{name: value} for name in names for value in VALUES]) == []


def test_schema_agrees_with_berm_on_whole_files(user_box, schema):
    documents = [None, {}, [], "net", {"version": 1, "net": "off", "allow_private": ["localhost:5432"]},
                 {"nett": "off"}, {"policy": "/etc/hosts"}, {"fail_on": "held"}, {"fail_on": "nope"},
                 {"env": ["A", {"B": "c"}]}, {"lock": "nope"}, {"lock": ["policy", "allow_private"]}]
    assert disagreements(user_box, schema, documents) == []
