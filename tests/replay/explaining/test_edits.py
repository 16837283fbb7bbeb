import random

import pytest

from goldtrace_replay.explaining.edits import TextChange


@pytest.mark.parametrize("prose", [True, False])
def test_no_edits_give_the_old_text_and_all_give_the_new(prose):
    rng = random.Random(0)
    pieces = ["One.\n", "two\n", "\n", "- three\r\n", "four\f", "é.\n"]
    for _ in range(500):
        old, new = ("".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(2))
        change = TextChange("f", old, new, prose=prose)
        assert change.text_with(()) == old
        assert change.text_with(range(len(change.edits))) == new


def test_a_prompt_is_cut_into_paragraphs_and_list_items_but_not_inside_a_sentence():
    new = "Be kind.\n\nA sentence that\nis wrapped.\n\n- one\n- two\n"
    change = TextChange("p.txt", "Be kind.\n", new, prose=True)
    assert [edit.lines for edit in change.edits] == [(3, 4), (6, 6), (7, 7)]
    assert change.edits[2].diff == "@@ -1,0 +7,1 @@\n+- two"
    assert change.text_with({2}) == "Be kind.\n- two\n"


def test_adjacent_lines_of_code_are_one_hunk():
    [edit] = TextChange("a.py", "a\nb\nc\n", "a\nif x:\n  y\nc\n", prose=False).edits
    assert (edit.lines, edit.diff) == ((2, 3), "@@ -2,1 +2,2 @@\n-b\n+if x:\n+  y")


def test_a_deleted_line_is_an_edit_apart_from_the_reworded_ones_beside_it():
    old = "Take off a fee.\nUse the calculator for sums.\nAsk before a refund.\n"
    new = "Use the calculator.\nAlways ask before a refund.\n"
    edits = TextChange("prompt.txt", old, new, prose=True).edits
    assert [edit.diff.splitlines()[1:] for edit in edits] == [
        ["-Take off a fee."],
        ["-Use the calculator for sums.", "+Use the calculator."],
        ["-Ask before a refund.", "+Always ask before a refund."],
    ]


@pytest.mark.parametrize("prose", [True, False])
def test_a_deletion_is_placed_where_the_lines_were(prose):
    [edit] = TextChange("f", "One.\nTwo.\nThree.\n", "One.\nThree.\n", prose=prose).edits
    assert (edit.lines, edit.deleted) == ((2, 2), True)
    [edit] = TextChange("f", "One.\nThree.\n", "One.\nTwo.\nThree.\n", prose=prose).edits
    assert (edit.lines, edit.deleted) == ((2, 2), False)
