"""Tables, from CSV, Parquet, data frames or dicts, from which a formula makes features."""
