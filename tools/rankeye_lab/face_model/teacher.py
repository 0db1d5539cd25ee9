"""The teacher: Espressif's MobileFaceNet (esp-dl, MIT), which labels the training faces with its vectors.

Its ONNX graph runs in PyTorch, which labels half as many faces again in a second as onnxruntime.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch.nn import functional

SIDE = 112
# Where the teacher expects the eyes, the nose and the mouth's corners, in its pixels.
LANDMARKS = np.array([[38.3, 51.7], [73.5, 51.5], [56.0, 71.7], [41.5, 92.4], [70.7, 92.2]])
BATCH = 8  # larger ones gain nothing


class Teacher:
    def __init__(self, path: Path) -> None:
        graph = onnx.load(path).graph
        self.nodes = list(graph.node)
        self.weights = {
            part.name: torch.tensor(onnx.numpy_helper.to_array(part)).float() for part in graph.initializer
        }
        # The file holds each weight as bytes and a scale, which are multiplied out once.
        for node in self.nodes:
            if node.op_type == "Cast":
                self.weights[node.output[0]] = self.weights[node.input[0]]
            elif node.op_type == "Mul":
                self.weights[node.output[0]] = self.weights[node.input[0]] * self.weights[node.input[1]]
        self.nodes = [node for node in self.nodes if node.output[0] not in self.weights]

    @torch.inference_mode()
    def vectors(self, faces: torch.Tensor) -> torch.Tensor:
        """A unit vector for each aligned face. `faces` holds grey levels, as (count, 1, SIDE, SIDE)."""
        scaled = (faces / 127.5 - 1).expand(-1, 3, -1, -1)
        batches = scaled.contiguous(memory_format=torch.channels_last).split(BATCH)
        return functional.normalize(torch.cat([self._run(batch) for batch in batches]))

    def _run(self, faces: torch.Tensor) -> torch.Tensor:
        values = self.weights | {"face": faces}
        for node in self.nodes:
            first, *rest = (values[name] for name in node.input)
            if node.op_type == "Conv":
                given = {setting.name: list(setting.ints) or setting.i for setting in node.attribute}
                strides, pads, groups = given["strides"], given["pads"][:2], given["group"]
                result = functional.conv2d(first, *rest, stride=strides, padding=pads, groups=groups)
            elif node.op_type == "PRelu":
                result = functional.prelu(first, rest[0].flatten())
            elif node.op_type == "Add":
                result = first + rest[0]
            elif node.op_type == "Concat":
                result = torch.cat([first, *rest], 1)
            elif node.op_type == "Flatten":
                result = first.flatten(1)
            else:
                raise ValueError(f"the teacher has a step of an unknown kind, {node.op_type}")
            values[node.output[0]] = result
        return result
