"""The graph of one document's events, on which validation, preparation and matching work."""

from typing import NamedTuple

from msgspec import Struct

from textmining.model import Mention

SIMPLE = ("Gene_expression", "Transcription", "Protein_catabolism", "Phosphorylation", "Localization")
BINDING = "Binding"
REGULATIONS = ("Regulation", "Positive_regulation", "Negative_regulation")
MODIFICATIONS = ("Negation", "Speculation")
EVENT_TYPES = (*SIMPLE, BINDING, *REGULATIONS)
PROTEIN, ENTITY = "Protein", "Entity"
ROLES = ("Theme", "Cause", "Site", "CSite", "AtLoc", "ToLoc")
CORE_ROLES = ROLES[:2]


class Argument(NamedTuple):
    role: str
    target: str
    theme: int = 0  # which of a Binding's themes a Site belongs to


class Node(NamedTuple):
    """An event, or a modification: one without a trigger, whose Theme is the event that it modifies."""

    type: str
    trigger: str
    arguments: tuple[Argument, ...]


class TextEntity(NamedTuple):
    """A protein, trigger or entity, with its offsets over the whole text."""

    type: str
    start: int
    end: int
    mention: Mention


class Graph(Struct):
    entities: dict[str, TextEntity]
    nodes: dict[str, Node]  # in the file's order
    places: dict[str, str]  # by node

    def list_innermost_first(self) -> list[str]:
        ordered: dict[str, None] = {}

        def visit(id: str) -> None:
            if id in self.nodes and id not in ordered:
                for argument in self.nodes[id].arguments:
                    visit(argument.target)
                ordered[id] = None

        for id in self.nodes:
            visit(id)
        return list(ordered)

    def merge(self, renamed: dict[str, str]) -> "Graph":
        """Return the graph with references renamed. Nodes that become equal by that are merged."""
        renamed = dict(renamed)
        survivors: dict[Node, str] = {}
        for id in self.list_innermost_first():
            renamed[id] = survivors.setdefault(redirect_node(self.nodes[id], renamed), id)
        nodes = {id: node for node, id in survivors.items()}
        return Graph(self.entities, {id: nodes[id] for id in self.nodes if id in nodes}, self.places)


def redirect_node(node: Node, renamed: dict[str, str]) -> Node:
    arguments = tuple(Argument(role, renamed.get(target, target), theme) for role, target, theme in node.arguments)
    return Node(node.type, renamed.get(node.trigger, node.trigger), arguments)
