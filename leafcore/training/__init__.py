"""Choosing a classifier and scoring it: folds, trials, calibration, evaluation and the gate."""
