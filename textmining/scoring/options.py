"""The options of a scoring: `Option` describes one, and `Options` holds the values that a task or a command chose."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

# The values of --compat that the built-in scorers know.
BC_EVALUATE_2, BC_EVALUATE_3, BC5CDR, BIONLP09 = "bc-evaluate-2", "bc-evaluate-3", "bc5cdr", "bionlp09"
BC_EVALUATE = (BC_EVALUATE_2, BC_EVALUATE_3)
BC_EVALUATE_TITLES = {BC_EVALUATE_2: "bc-evaluate 2.3.1", BC_EVALUATE_3: "bc-evaluate 3.2"}
BC5CDR_TITLES = {BC5CDR: "BC5CDR kit 0.0.3"}
BIORED, DRUGPROT, LITCOVID, MEDPROCNER, SYMPTEMIST = "biored", "drugprot", "litcovid", "medprocner", "symptemist"
CLINICAL_TITLES = {SYMPTEMIST: "SympTEMIST's scorer", MEDPROCNER: "MedProcNER's scorer"}
SEQEVAL, SEQEVAL_STRICT = "seqeval", "seqeval-strict"
SEQEVAL_TITLES = {SEQEVAL: "seqeval 1.2.2", SEQEVAL_STRICT: "seqeval 1.2.2 in strict mode"}
SAMPLES, MAX_SAMPLES = 2500, 100_000  # of a bootstrap
FEW_DOCUMENTS = 30  # With fewer, a bootstrap understates the uncertainty.


class OptionError(ValueError):
    pass


class Option(NamedTuple):
    """A setting of a task kind. It becomes a flag of `metaserver score`, a field of the task's form and a TOML key."""

    name: str
    label: str  # on pages
    type: Any = bool  # bool, int, float or str
    help: str = ""  # on the command line, if the label will not do
    choices: Mapping[str, str] = {}  # the values that a str may have, each with its label
    when_unset: str = ""  # what applies if it is left out
    not_with: tuple[str, ...] = ()  # the values of --compat that it cannot be combined with
    limits: tuple[float, float] | None = None  # the least and the greatest value of a number


TYPES = Option("types", "Entity types scored", list, when_unset="all")
TYPE_MAP = Option("type_map", "Classes counted as types", dict)
IGNORE_TYPES = Option("ignore_types", "Entity types are not compared", not_with=(BC5CDR,))
TYPE_OPTIONS = (TYPES, TYPE_MAP, IGNORE_TYPES)
UNANSWERED = Option(
    "unanswered",
    "Documents without an answer",
    str,
    choices={"count": "count as empty answers", "skip": "are left out"},
    when_unset="as the rules do",
)
LINE_ORDER = Option("line_order", "The order of the lines is the ranking")
CUTOFF = Option(
    "cutoff",
    "Best predictions counted in each document",
    int,
    when_unset="all",
    not_with=(BC5CDR, *CLINICAL_TITLES, *SEQEVAL_TITLES),
)
SHARED_OPTIONS = (*TYPE_OPTIONS, UNANSWERED, LINE_ORDER, CUTOFF)


class Options(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Stored scores hold these fields by name. A new kind needs no new field: it reads `options["name"]`."""

    compat: str | None = None
    types: tuple[str, ...] = ()
    type_map: dict[str, str] = {}
    ignore_types: bool = False
    overlap: bool = False
    by: Literal["identifier", "name"] | None = None
    unanswered: Literal["count", "skip"] | None = None  # None leaves it to `compat`
    line_order: bool = False
    cutoff: Annotated[int, Meta(ge=1)] | None = None
    subtasks: Literal["1", "12", "13", "123"] = "1"
    approximate_span: bool = False
    approximate_recursive: bool = False
    decompose: bool = False
    extra: dict[str, Any] = {}  # the options that have no field above

    def __getitem__(self, name: str) -> Any:
        """Return an option's value, or None if it has neither a value nor a default."""
        return getattr(self, name) if name in self.__struct_fields__ else self.extra.get(name)

    def as_dict(self) -> dict[str, Any]:
        """Return the options that differ from their defaults, as users write them."""
        fields: dict[str, Any] = msgspec.to_builtins(replace(self, extra={}))
        return fields | self.extra


def convert_options(given: Mapping[str, Any], declared: Sequence[Option], flags: Mapping[str, str]) -> Options:
    """Check the types of the values. `declared` has the options of the task kind."""
    values = {name: value for name, value in given.items() if value is not None}
    if types := values.pop("type", None) or values.get("types"):
        listed = [types] if isinstance(types, str) else types
        values["types"] = [name.strip() for each in listed for name in re.split("[,|]", each) if name.strip()]
    if "subtasks" in values:
        values["subtasks"] = str(values["subtasks"])
    if "extra" in values:
        raise OptionError("Unusable scoring options: there is no option called extra.")
    extra = {}
    for option in declared:
        if option.name in values and option.name not in Options.__struct_fields__:
            value = _convert_value(option, values.pop(option.name), flags.get(option.name, option.name))
            if value is not False:
                extra[option.name] = value
    try:
        return replace(msgspec.convert(values, Options), extra=extra)
    except msgspec.ValidationError as error:
        raise OptionError(f"Unusable scoring options: {error}.") from None


def _convert_value(option: Option, value: Any, name: str) -> Any:
    if option.choices and value not in list(option.choices):
        raise OptionError(f"The option {name} takes one of: {', '.join(option.choices)}.")
    try:
        converted = msgspec.convert(value, option.type)
    except msgspec.ValidationError as error:
        raise OptionError(f"The option {name} is unusable: {error}.") from None
    if option.limits and not option.limits[0] <= converted <= option.limits[1]:
        raise OptionError(f"The option {name} must be from {option.limits[0]} to {option.limits[1]}.")
    return converted
