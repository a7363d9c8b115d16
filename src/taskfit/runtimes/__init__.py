"""Running an encoder for prediction, in torch or in ONNX Runtime."""
