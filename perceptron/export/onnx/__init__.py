"""`dump-mp --onnx`."""
