"""A task kind that says only which layer it scores and what makes two items equal."""

from metaserver.library import Layer, Mention, TaskKind


class Keyphrases(TaskKind):
    """A phrase is right if the gold has it anywhere in the same document, in any letter case."""

    name = "keyphrases"
    layer = Layer.MENTIONS

    def key(self, mention: Mention) -> str:
        return mention.text.casefold()
