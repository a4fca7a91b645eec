"""The languages in which users say what the features are."""
