"""The columns of an error report's lists, in the API and in CSV files."""

from common.tables import Column

_DOCUMENT = Column("document", "Document")
_VERDICT = Column("verdict", "Verdict", definition="`fp`, `fn`, or in one document also `tp` and `tn`.")
_TP, _FP, _FN = (Column(key, key.upper(), int) for key in ("tp", "fp", "fn"))
_TYPE = Column("type", "Type", definition="As it is scored.")
_CLASS = Column("class", "Class", definition="The type as it is written, before any mapping.")
_TEXT = Column("text", "Text", definition="A mention's words, a concept, a label, or an event's trigger.")
_ITEM = [
    _TEXT,
    _TYPE,
    _CLASS,
    Column("section", "Section", int, definition="From 0, the title."),
    Column("start", "Start", int, definition="In code points within the section. For a concept, its first place."),
    Column("end", "End", int),
    Column("detail", "Detail", definition="An event with its arguments, or the words for a concept's identifier."),
]
_CONTEXT = Column("context", "Context", definition="The text around it, with the item in double square brackets.")
_EFFECTS = [
    Column("gained", "Gained", int, definition="Gold that only this run finds."),
    Column("lost", "Lost", int, definition="Gold that only the other run finds."),
    Column("removed", "FP removed", int, definition="False positives that only the other run has."),
    Column("added", "FP added", int, definition="False positives that only this run has."),
    Column("net", "Net", int, definition="How many fewer errors this run has."),
]

FINDINGS = [
    _DOCUMENT,
    _VERDICT,
    *_ITEM,
    Column("near_miss", "Near miss", definition="What is wrong in it, such as `wrong type`."),
    Column("other_text", "Other text", definition="That of the other side, in a near miss or a match."),
    Column("other_class", "Other class"),
    Column("confidence", "Confidence", float),
    Column("line", "Line", definition="Where the run's file states the prediction."),
    _CONTEXT,
]
TERMS = [
    _VERDICT,
    _TEXT,
    _TYPE,
    _CLASS,
    Column("count", "Errors", int),
    Column("documents", "Documents", int),
    Column("near_misses", "Near misses", int),
    Column("right", "Right", int, definition="The true positives with this text."),
    Column("document", "Document", definition="That of the example."),
    _CONTEXT,
]
DOCUMENTS = [
    _DOCUMENT,
    Column("title", "Title"),
    _TP,
    _FP,
    _FN,
    Column("near_misses", "Near misses", int, definition="Each is one false positive and one false negative."),
    Column("answered", "Answered", bool),
    Column("counted", "Counted", bool, definition="Not if it has neither gold nor predictions, or is left out."),
]
CHANGES = [
    _DOCUMENT,
    Column("effect", "Effect", definition="`gained`, `lost`, `removed` or `added`."),
    *_ITEM,
    _CONTEXT,
]
CHANGES_BY_CLASS = [Column("class", "Class"), *_EFFECTS]
CHANGES_BY_DOCUMENT = [_DOCUMENT, *_EFFECTS]
HARD_DOCUMENTS = [
    _DOCUMENT,
    Column("title", "Title"),
    Column("gold", "Gold", int),
    Column("mean_fn", "FN per run", float),
    Column("mean_fp", "FP per run", float),
    Column("runs", "Runs", int, definition="Those with an error in it."),
]
HARD_TERMS = [
    _VERDICT,
    _TEXT,
    Column("classes", "Classes", list),
    Column("mean", "Per run", float),
    Column("runs", "Runs", int, definition="Those with this error."),
    Column("documents", "Documents", list, definition="At most 20, those where most runs have it first."),
]
VOTES = [
    *_ITEM,
    Column("in_gold", "In the gold", bool),
    Column("right", "Right", int, definition="The runs that find it."),
    Column("wrong", "Wrong", int, definition="The runs that miss it, or that give it although it is not in the gold."),
]
