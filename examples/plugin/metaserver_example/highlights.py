"""A task kind with a scorer, a measure and an option of its own."""

from metaserver.library import Counts, DocumentScore, Measure, Mention, Option, Pair, Scorer, TaskKind


def list_characters(mentions: list[Mention]) -> set[tuple[int, int]]:
    return {(each.section, offset) for each in mentions for start, end in each.spans for offset in range(start, end)}


class HighlightScorer(Scorer):
    def score_document(self, pair: Pair) -> DocumentScore:
        gold, predicted = pair.gold.mentions, pair.predicted.mentions
        if self.options["titles_only"]:
            gold = [each for each in gold if each.section == 0]
            predicted = [each for each in predicted if each.section == 0]
        wanted, marked = list_characters(gold), list_characters(predicted)
        # The error report lists these mentions, and the measure below is computed from the values.
        matched = [(each, each) for each in gold if list_characters([each]) & marked]
        missed = [each for each in gold if not list_characters([each]) & marked]
        spurious = [each for each in predicted if not list_characters([each]) & wanted]
        counts = Counts.from_outcomes(tp=len(matched), fp=len(spurious), fn=len(missed))
        values = {"shared": len(wanted & marked), "either": len(wanted | marked)}
        return DocumentScore(pair.gold.id, counts, matched, missed, spurious, answered=bool(predicted), values=values)


class Highlights(TaskKind):
    """Systems mark the important text, and are ranked by how many characters they share with the gold."""

    name = "highlights"
    scorer = HighlightScorer
    measures = (Measure("jaccard", "Jaccard index", lambda sums: sums["shared"] / sums["either"]),)
    options = (Option("titles_only", "Only titles are scored"),)
