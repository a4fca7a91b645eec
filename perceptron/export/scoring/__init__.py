"""A model's predictions as arithmetic on raw columns, written once for SQL and ONNX."""
