"""Finished runs: kept as files in the home, pushed to a server, signed off, and erased.

A replay writes its run to the `run_store`, and `run_push` sends it on, or a server takes it in a
part at a time through `run_file`. `sign_offs` brings people's grades back for the next replay. A
deletion reaches these files through `home_files` and `erasure`.
"""
