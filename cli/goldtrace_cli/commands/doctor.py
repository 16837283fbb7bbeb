"""`goldtrace doctor`"""

from dataclasses import asdict

import click

from goldtrace_cli.diagnosis import diagnose
from goldtrace_cli.output import json_option, plain, print_json, print_table

_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the installation, the suite, the server, the log and the store.

    The exit code is 1 if a check fails.
    """
    checks = diagnose()
    healthy = all(check.status != "fail" for check in checks)
    if as_json:
        print_json({"ok": healthy, "checks": [asdict(check) for check in checks]})
    else:
        print_table(
            ["Check", "Status", "Detail"],
            [[c.name, plain(c.status, _STYLES.get(c.status, "")), c.detail] for c in checks],
        )
    if not healthy:
        raise SystemExit(1)
