"""Finds which of the edits since the baseline broke which cases of a stored run.

`symptoms` picks the broken cases, and says what counts as the same failure again. `code_changes`
and `prompt_changes` cut the change into `edits`, and can build a version with any subset of them.
`search` chooses the subsets to try and `experiments` weighs their results; neither does any I/O.
`bench` runs the subsets, `explain` ties the parts together, and `report` words the answer.
"""
