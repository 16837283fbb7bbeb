"""Python runs this first in each child of a replayed workflow, whose PYTHONPATH leads here."""

import importlib
import importlib.util
import sys
from contextlib import suppress
from pathlib import Path

sys.path[:] = [folder for folder in sys.path if folder != str(Path(__file__).parent)]

if importlib.util.find_spec("goldtrace_replay"):  # else it is another installation of Python
    from goldtrace_replay.worker.protection import protect_child

    protect_child()

# The module that this one stands in front of.
this = sys.modules.pop("sitecustomize")
with suppress(ImportError):
    importlib.import_module("sitecustomize")
sys.modules.setdefault("sitecustomize", this)
