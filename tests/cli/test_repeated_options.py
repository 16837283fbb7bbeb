import pytest

from tests.support.cli import invoke


def test_replay_refuses_a_second_candidate_and_points_to_compare():
    result = invoke("replay", "--candidate", "app:bad", "--candidate=app:good")
    assert result.exit_code == 2
    assert "--candidate was given 2 times" in result.output
    assert "goldtrace compare" in result.output


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("replay --dataset a.jsonl --json --dataset b.jsonl", "--dataset"),
        ("replay --baseline none --baseline recorded", "--baseline"),
        ("baseline freeze --candidate a:b --candidate a:c", "--candidate"),
        ("shadow --candidate a:b --candidate a:c", "--candidate"),
        ("runs export-sign-offs -o a.json --output b.json", "--output"),
        ("runs show latest --html a.html --html b.html", "--html"),
    ],
)
def test_no_command_drops_a_value(line, flag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke(*line.split())
    assert (result.exit_code, f"{flag} was given 2 times" in result.output) == (2, True)
    assert not list(tmp_path.glob("*.json"))


@pytest.mark.parametrize(
    "line", ["runs list --json --json", "review approve --tag a --tag b", "replay --html --html"]
)
def test_flags_repeatable_options_and_values_are_not_taken_for_repeats(line):
    assert invoke(*line.split(), "--help").exit_code == 0
