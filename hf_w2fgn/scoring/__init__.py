"""How good predictions are: matching, metrics, intervals, and the gold that a model cannot find."""
