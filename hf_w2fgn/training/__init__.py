"""The trainer, its arguments, its data and the metric."""
