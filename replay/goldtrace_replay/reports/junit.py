"""The report as JUnit XML. It shows a failure or an error exactly when the gate fails the job."""

import re
from xml.etree import ElementTree

from goldtrace_replay.reports import wording
from goldtrace_replay.reports.calls import agreement_rows, as_line, call_facts, call_rows
from goldtrace_schemas.run import CaseResult, RuleResult, Run

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_CALL_WIDTH = 600
_MAX_CALLS_SHOWN = 20

# A test's name, the element that marks its result (None for a pass), the message and any details.
_Test = tuple[str, str | None, str, str]


def render_junit(run: Run) -> str:
    root = ElementTree.Element("testsuites", name="goldtrace", time=f"{run.duration_s:.3f}")
    rules = _add_suite(root, "goldtrace.rules", [_rule_test(rule, run) for rule in run.rules])
    if facts := [*call_facts(run), *_agreement(run)]:
        ElementTree.SubElement(rules, "system-out").text = "\n".join(facts)
    _add_suite(root, "goldtrace.cases", [_case_test(case, run) for case in run.cases])
    ElementTree.indent(root)
    document = ElementTree.tostring(root, encoding="unicode")
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _NOT_IN_XML.sub("\ufffd", document) + "\n"


def _rule_test(rule: RuleResult, run: Run) -> _Test:
    row = wording.rule_row(rule)
    element = None
    if rule.verdict == "block":
        element = "failure"
    elif not rule.checked:
        element = "error" if rule.blocking and run.undecided else "skipped"
    return f"{row.name} {row.limit}".rstrip(), element, f"{row.verdict}: {row.explanation}", ""


def _case_test(case: CaseResult, run: Run) -> _Test:
    element = None
    if case.status != "pass":
        # A failure that the gate tolerates must not turn the job red, nor show as a pass.
        element = "failure" if run.verdict == "block" and case.status != "unscored" else "skipped"
    calls = "\n".join(
        f"approved: {as_line(row.approved)}\nnew:      {as_line(row.new)}  {row.status}".rstrip()
        for row in call_rows(case.calls, _CALL_WIDTH, _MAX_CALLS_SHOWN)
    )
    return case.id, element, ": ".join(filter(None, (wording.case_label(case), case.reason))), calls


def _agreement(run: Run) -> list[str]:
    return [
        f"{row.name} as approved: {row.candidate}; baseline {row.baseline}"
        for row in agreement_rows(run)
    ]


def _add_suite(root: ElementTree.Element, name: str, tests: list[_Test]) -> ElementTree.Element:
    elements = [element for _, element, _, _ in tests]
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=name,
        tests=str(len(tests)),
        failures=str(elements.count("failure")),
        errors=str(elements.count("error")),
        skipped=str(elements.count("skipped")),
    )
    for test_name, element, message, details in tests:
        test = ElementTree.SubElement(suite, "testcase", classname=name, name=test_name)
        if element:
            ElementTree.SubElement(test, element, message=message).text = details or None
        else:
            ElementTree.SubElement(test, "system-out").text = message
    return suite
