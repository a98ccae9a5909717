"""The model frame: a formula's variables evaluated on the data, the rows that are complete, and their design."""

from statreg.model_frame.training import RowOptions, TrainingData, prepare_data

__all__ = ["RowOptions", "TrainingData", "prepare_data"]
