"""Datasets as the terminal shows them."""

from goldtrace_cli.output import local_time, note, plain, print_table, say, short_id
from goldtrace_curation.selection import name_selection
from goldtrace_schemas.api.datasets import (
    Coverage,
    DatasetChange,
    DatasetDetail,
    DatasetDiff,
    DatasetVersion,
    PromotionPreview,
    StoredCase,
    Tally,
)
from goldtrace_schemas.wording import counted, one_line

_SIGNS = {"added": ("+", "green"), "changed": ("~", "yellow"), "removed": ("-", "red")}
_SHOWN_KINDS = 15
_ERASED = "(erased along with its trace)"


def print_versions(versions: list[DatasetVersion]) -> None:
    if not versions:
        note("There are no datasets yet. `goldtrace dataset promote` or `import` makes one.")
        return
    print_table(
        ["Dataset", "Cases", "Hash", "Made", "By", "With"],
        [
            [
                _label(v),
                v.cases,
                v.hash[:12],
                local_time(v.created_at),
                v.author,
                v.action,
            ]
            for v in versions
        ],
    )


def print_preview(preview: PromotionPreview) -> None:
    rows = [
        [
            plain(step.kind.replace("_", " "), _SIGNS.get(step.kind, ("", "dim"))[1]),
            short_id(step.trace_id),
            one_line(step.input_preview or "", 50),
            "\n".join([step.reason, *step.cautions]),
        ]
        for step in preview.steps
    ]
    if rows:
        print_table(["Would be", "Trace", "Input", "Why"], rows)
    counts = [preview.added, preview.changed, preview.removed, preview.left_out]
    if unlisted := sum(counts) - len(rows):
        say(f"… and {unlisted} more, which --dry-run --json lists.", "dim")
    say(f"{preview.name} takes reviewed traces of {name_selection(preview.selection)}.")
    say("{} to add, {} to change, {} to remove, {} left out.".format(*counts))


def print_change(change: DatasetChange) -> None:
    cases = counted(change.cases, "case")
    if change.created:
        say(f"{_label(change)}: {cases} ({_tally(change) or 'only its filters changed'})")
    else:
        say(f"Nothing changed: {_label(change)} is still the newest, with {cases}")


def print_version(version: DatasetDetail, items: list[StoredCase]) -> None:
    erased = f", {version.erased} of them erased" if version.erased else ""
    say(f"{_label(version)}: {counted(version.cases, 'case')}{erased}", "bold")
    made = local_time(version.created_at)
    say(f"Made {made} by {version.author}. Hash {version.hash[:12]}.")
    if workflows := version.selection.workflows:
        tag = f", tag {version.selection.tag}" if version.selection.tag else ""
        say(f"Promotion takes: workflow {', '.join(workflows)}{tag}.")
    if items:
        say("")
        print_table(["Case", "Input", "Expected", "Tags", "Source"], map(_case_row, items))
    _say_left_out(version.cases - len(items))


def print_coverage(coverage: Coverage) -> None:
    if not coverage.traces:
        return
    lacking = [kind for kind in coverage.kinds if not kind.cases]
    total = len(coverage.kinds)
    say(
        f"\nIt has cases for {total - len(lacking)} of the {total} kinds of input in the last "
        f"{coverage.traces:,} traces, or {coverage.covered:,} traces' worth."
    )
    if lacking:
        print_table(
            ["Kind it lacks", "Traces", "For example", "Trace"],
            [
                [k.name, k.traces, one_line(k.example, 70), k.example_trace_id[:12]]
                for k in lacking[:_SHOWN_KINDS]
            ],
        )
        if len(lacking) > _SHOWN_KINDS:
            say(f"… and {len(lacking) - _SHOWN_KINDS} rarer ones, which --json lists.", "dim")
        note("`goldtrace review next` offers such traces early.")


def print_diff(diff: DatasetDiff) -> None:
    say(f"{diff.before or 'nothing'} -> {diff.after}: {_tally(diff) or 'no difference'}")
    for change in diff.changes:
        sign, colour = _SIGNS[change.kind]
        case = change.after or change.before
        say(f"{sign} {change.id}  {one_line(case.input, 80) if case else _ERASED}", colour)
        for field in change.fields:
            for side in ("before", "after"):
                value = getattr(change, side).model_dump(mode="json", include={field})[field]
                say(f"    {field} {side + ':':7} {one_line(value, 200)}")
    _say_left_out(diff.added + diff.changed + diff.removed - len(diff.changes))


def _case_row(item: StoredCase) -> list[object]:
    case, source = item.case, (item.trace_id or "")[:12]
    if case is None:
        return [item.id, plain(_ERASED, "dim"), "", "", source]
    if review := case.review:
        source = f"{source} {review.verdict} by {review.reviewer}".strip()
    expected = (case.expected_behavior or "") if case.expected is None else case.expected
    tags = ", ".join(["critical"] * case.critical + case.tags)
    return [item.id, one_line(case.input, 40), one_line(expected, 40), tags, source]


def _say_left_out(count: int) -> None:
    if count:
        say(f"… and {count} more; raise --limit to see them.", "dim")


def _label(version: DatasetVersion) -> str:
    return f"{version.name}@{version.version}"


def _tally(counts: Tally) -> str:
    return ", ".join(f"{count} {kind}" for kind in _SIGNS if (count := getattr(counts, kind)))
