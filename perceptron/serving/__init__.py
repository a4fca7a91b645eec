"""Predicting for a Python program, without scikit-learn. The estimators predict through this too."""
