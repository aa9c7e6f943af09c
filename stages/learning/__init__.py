"""The paper's learning algorithm (§4): finds the layer parameters that detect a given number of objects."""
