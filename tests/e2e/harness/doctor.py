"""Reading `berm doctor --json`."""
import json

from workstation import layout

from .processes import describe


def rows_of(result):
    """By id. Asserts that the exit code and the verdict agree with the rows."""
    assert result.stdout.startswith("{"), describe(result)
    report = json.loads(result.stdout)
    rows = {row["id"]: row for row in report["features"]}
    can_run = not having(rows, "missing")
    assert (report["can_run"], result.returncode) == (can_run, 0 if can_run else 1), describe(result)
    assert can_run == (rows["run"]["status"] == "ok"), describe(result)
    for row in rows.values():
        assert row["detail"] and bool(row.get("lost") and row.get("fix")) == (row["status"] in ("limited", "missing"))
    return rows


def doctor(box, *flags, wrapper=(), **options):
    return rows_of(box.host([*wrapper, layout.BERM, "doctor", "--json", *flags], **options))


def having(rows, *statuses):
    return {name for name, row in rows.items() if row["status"] in statuses}


def words(row):
    return f"{row['detail']}\n{row.get('fix', '')}"
