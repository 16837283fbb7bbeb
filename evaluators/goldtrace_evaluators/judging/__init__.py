"""Asking a model for a verdict.

`judges` answers from its cache if it can. Otherwise `client` sends the prompt of `verdict` to the
`endpoint`, in the shape that `vendors` gives, and `verdict` reads the reply.
"""
