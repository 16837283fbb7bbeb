import json

from goldtrace_curation.formats import read_cases


def write(folder, name, content):
    """A list is written as JSON Lines."""
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, name, content, columns=None):
    return read_cases(write(folder, name, content), columns)
