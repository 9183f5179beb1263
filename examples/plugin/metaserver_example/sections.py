"""A protocol that posts a title and an abstract as JSON, and reads mentions and relations from the reply."""

import msgspec

from metaserver.library import (
    Call,
    DirectProtocol,
    Document,
    Fault,
    FormatError,
    Mention,
    Relation,
    ServedText,
    Setting,
    Target,
)

MODEL = Setting("model_size", "Model size", default="small", choices={"small": "Small", "large": "Large"})


class Entity(msgspec.Struct):
    id: str
    start: int
    end: int
    text: str
    type: str


class Result(msgspec.Struct):
    title: list[Entity]
    abstract: list[Entity]
    links: list[tuple[str, str, str]] = []  # a type, and the ids of two entities


class Sections(DirectProtocol):
    name = "sections"
    label = "Sections as JSON"
    reply_help = "We POST `title` and `abstract`. Reply with a list of entities under each of those two keys."
    settings = (MODEL,)

    def build_call(self, target: Target, provider: str, text: ServedText, topic: str) -> Call:
        body = msgspec.json.encode({"title": text.title, "abstract": text.abstract})
        return Call("POST", target.url, body, "application/json", headers={"X-Model": MODEL.read(target.settings)})

    def parse(self, body: bytes, text: ServedText, topic: str, target: Target) -> Document:
        try:
            result = msgspec.json.decode(body, type=Result)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise FormatError(Fault.JSON, "", str(error)) from None
        mentions = []
        for section, entities in enumerate([result.title, result.abstract]):
            mentions += [
                Mention(section, [(each.start, each.end)], each.text, each.type, id=each.id) for each in entities
            ]
        relations = [Relation(type, [("from", first), ("to", second)]) for type, first, second in result.links]
        return Document(text.id, mentions=mentions, relations=relations)
