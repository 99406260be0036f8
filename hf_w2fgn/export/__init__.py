"""A model as an ONNX graph: in int8, and as a package that pip installs."""
