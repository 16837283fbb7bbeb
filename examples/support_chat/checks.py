import re


def facts(text: str) -> set[str]:
    """Its numbers, and the yes or no that it opens with."""
    return set(re.findall(r"\d+|^(?:yes|no)\b", text.lower()))


def keeps_the_facts(output: str, expected: str) -> tuple[bool, str]:
    missing = facts(expected) - facts(output)
    return not missing, f"the answer lacks {sorted(missing)}" if missing else ""
