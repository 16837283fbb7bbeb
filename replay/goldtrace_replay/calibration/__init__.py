"""How far a judge agrees with people.

`labels` gathers reviews and grades, and `agreement` counts the judge's verdicts against them.
`record` keeps the result beside the suite, for reports to quote.
"""
