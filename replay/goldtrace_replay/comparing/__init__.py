"""Choose between several candidates, and say how two stored runs differ.

`naming` turns a command line into candidates. `running` opens them all, and `race` makes their
attempts in turns against one baseline, so that each candidate ends as an ordinary run. All the rest
reads only runs, which lets the terminal, the report and the web app show the same: `figures`
measures one, `contrast` tests one against another, `standings` recommends, and `run_diff` lists the
cases that moved. `plot`, `outputs` and `html` prepare the pages.
"""
