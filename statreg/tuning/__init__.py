"""Choosing the strength of a penalty: folds, cross-validation, information criteria, grids and bounds."""
