"""Brings later reviews into a case that was edited by hand, without undoing the edit."""

from goldtrace_curation.reviews import ANSWER_FIELDS
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case


def merge_reviews(edited: Case, before: Case | None, after: Case, *, overrules: bool) -> Case:
    """Applies to `edited` whatever the reviews changed between `before` and `after`.

    `before` is what the reviews gave when the case last followed them, or None if they gave no case
    then. Where both sides changed a part of the answer, the edit stays unless `overrules` is true.
    """
    changes = {"review": after.review}
    for name in ANSWER_FIELDS:
        old = _value(before, name)
        if _value(after, name) != old and (overrules or _value(edited, name) == old):
            changes[name] = getattr(after, name)
    old_tags, was_critical = (before.tags, before.critical) if before else ([], False)
    kept = [tag for tag in edited.tags if tag in after.tags or tag not in old_tags]
    tags = list(dict.fromkeys([*kept, *(tag for tag in after.tags if tag not in old_tags)]))
    critical = edited.critical if after.critical == was_critical else after.critical
    return edited.model_copy(update=changes | {"tags": tags, "critical": critical})


def _value(case: Case | None, name: str) -> str:
    return fingerprint(case.model_dump(include={name})[name] if case else None)
