"""Everything stored, as one file of events that any log can take.

`create` reads the log and the store while writers carry on, and `archive` writes the records to a
file that ends in a checksum. `restore` appends them to a log, from which the store is rebuilt.
"""
