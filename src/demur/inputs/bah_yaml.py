"""BAH's YAML: safe, apart from one tag for tuples."""

from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer

from demur.errors import InputError


class _Loader(Composer, yaml.CSafeLoader):
    """libyaml's parser, with the million frame labels folded into strings as they pass.

    Built as ordinary nodes, they would take gigabytes.
    """

    def __init__(self, stream: Any) -> None:
        yaml.CSafeLoader.__init__(self, stream)
        Composer.__init__(self)

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        is_frames = getattr(index, "value", None) == "frame_annotation"
        if not (is_frames and self.check_event(yaml.SequenceStartEvent)):
            return super().compose_node(parent, index)
        anchor = getattr(self.get_event(), "anchor", None)
        labels, depth, last = [], 1, ""
        while depth:
            event = self.get_event()
            if isinstance(event, yaml.ScalarEvent):
                last = event.value
            elif isinstance(event, yaml.SequenceStartEvent):
                depth += 1
            elif isinstance(event, yaml.SequenceEndEvent) and (depth := depth - 1):
                labels.append(last)  # each pair is a frame's id, then its label
        node = yaml.ScalarNode("tag:yaml.org,2002:str", "".join(labels))
        if anchor:
            self.anchors[anchor] = node
        return node


def _construct_tuple(loader: Any, node: Any) -> Any:
    return loader.construct_sequence(node, deep=True)


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _construct_tuple)


def load_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path.name} is not valid YAML: {error}") from error
