"""Python imports this at start-up in the processes of the fault tests, sandboxes included."""

from leafcore.descriptors import DESCRIPTORS

DESCRIPTORS["treacherous"] = "tests.faults.treachery:Treacherous"
