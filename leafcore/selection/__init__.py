"""Feature selectors, by the name that a recipe gives under `training.selector`."""

SELECTORS = {
    "mrmr": "leafcore.selection.mrmr:MRMRSelector",
    "nca": "leafcore.selection.nca:NCASelector",
    "relieff": "leafcore.selection.relieff:ReliefFSelector",
}
