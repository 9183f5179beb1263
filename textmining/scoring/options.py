"""The options of a scoring, and which of them each kind takes. They are plain data, so a task can store them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

BC_EVALUATE_2, BC_EVALUATE_3, BC5CDR, BIONLP09 = "bc-evaluate-2", "bc-evaluate-3", "bc5cdr", "bionlp09"
BC_EVALUATE = (BC_EVALUATE_2, BC_EVALUATE_3)
OFFICIAL_NAMES = {
    BC_EVALUATE_2: "bc-evaluate 2.3.1",
    BC_EVALUATE_3: "bc-evaluate 3.2",
    BC5CDR: "BC5CDR kit 0.0.3",
    BIONLP09: "BioNLP'09 tools 1.0",
}
COMPAT_OF = {
    "mentions": (*BC_EVALUATE, BC5CDR),
    "concepts": (*BC_EVALUATE, BC5CDR),
    "act": BC_EVALUATE,
    "imt": BC_EVALUATE,
    "events": (BIONLP09,),
}
SAMPLES, MAX_SAMPLES = 2500, 100_000  # of a bootstrap
_TYPED = ("types", "type_map", "ignore_types")
OPTIONS_OF = {
    "mentions": (*_TYPED, "overlap", "unanswered", "line_order", "cutoff"),
    "concepts": (*_TYPED, "by", "unanswered", "line_order"),
    "act": ("unanswered", "line_order"),
    "imt": ("unanswered", "line_order", "cutoff"),
    "events": ("subtasks", "approximate_span", "approximate_recursive", "decompose", "unanswered"),
}
_NOT_WITH = {BC5CDR: ("overlap", "ignore_types", "cutoff"), BC_EVALUATE_2: ("overlap",), BC_EVALUATE_3: ("overlap",)}


class OptionError(ValueError):
    pass


class Options(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    compat: str | None = None
    types: tuple[str, ...] = ()
    type_map: dict[str, str] = {}
    ignore_types: bool = False
    overlap: bool = False
    by: Literal["identifier", "name"] | None = None
    unanswered: Literal["count", "skip"] | None = None  # None: as the rules in force do
    line_order: bool = False
    cutoff: Annotated[int, Meta(ge=1)] | None = None
    subtasks: Literal["1", "12", "13", "123"] = "1"
    approximate_span: bool = False
    approximate_recursive: bool = False
    decompose: bool = False


def options_for(kind: str, given: Mapping[str, Any]) -> Options:
    """Check options as a caller gives them. One that is None is left at its default."""
    if kind not in OPTIONS_OF:
        raise OptionError(f"{kind!r} is not a kind of scoring. The kinds are: {', '.join(OPTIONS_OF)}.")
    values = {name: value for name, value in given.items() if value is not None}
    if types := values.pop("type", None) or values.get("types"):
        listed = [types] if isinstance(types, str) else types
        values["types"] = [name.strip() for each in listed for name in re.split("[,|]", each) if name.strip()]
    if "subtasks" in values:
        values["subtasks"] = str(values["subtasks"])
    try:
        options = msgspec.convert(values, Options)
    except msgspec.ValidationError as error:
        raise OptionError(f"Unusable scoring options: {error}.") from None
    if options.compat is not None and options.compat not in COMPAT_OF[kind]:
        raise OptionError(f"{options.compat} does not score {kind}. Use {' or '.join(COMPAT_OF[kind])}.")
    for name in msgspec.to_builtins(options):
        if name != "compat" and name not in OPTIONS_OF[kind] and getattr(options, name):
            raise OptionError(f"The option {name} does not apply to {kind}.")
        if name in _NOT_WITH.get(options.compat or "", ()):
            raise OptionError(f"{options.compat} has no option like {name}. Leave out one of the two.")
    return options
