"""How long-running work tells its caller how far it is."""

from collections.abc import Callable

type Progress = Callable[[str, int, int], None]
"""Takes the name of the step, the units done, and the units in all."""
