// A change removes some annotations and adds others. So its inverse undoes it, and it can be judged against any
// later state of its document.

/** @typedef {import("./types.js").Annotation} Annotation */
/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").Marking} Marking */
/** @typedef {import("./types.js").Span} Span */

/** @param {Span} span */
export const placeOf = ({ section, start, end }) => `${section}:${start}:${end}`;

/**
 * No two annotations of a document share a place and a class.
 * @param {Annotation} annotation
 */
export const keyOf = (annotation) => `${placeOf(annotation)}:${annotation.type}`;

/** @param {Annotation} annotation */
const wholeOf = (annotation) =>
  JSON.stringify([
    keyOf(annotation),
    annotation.origin,
    annotation.suggested,
    Object.entries(annotation.fields).sort(),
  ]);

/** @type {(one: Span, other: Span) => boolean} */
export const overlap = (one, other) => one.section === other.section && one.start < other.end && other.start < one.end;

/** @type {(one: Span, other: Span) => number} */
export const inReadingOrder = (one, other) =>
  one.section - other.section || one.start - other.start || other.end - one.end;

/** @type {(annotations: Annotation[], sought: Annotation) => boolean} */
const holds = (annotations, sought) =>
  annotations.some((each) => each.start === sought.start && wholeOf(each) === wholeOf(sought));

/** @type {(marking: Marking, change: Change) => Marking} */
export function applied(marking, change) {
  const gone = new Set([...change.remove, ...change.add].map(keyOf));
  /** @param {Annotation} each */
  const stays = (each) =>
    !gone.has(keyOf(each)) && !(each.suggested && change.add.some((added) => overlap(added, each)));
  const annotations = [...marking.annotations.filter(stays), ...change.add];
  return { annotations: annotations.sort(inReadingOrder), done: change.done ?? marking.done };
}

/** @type {(change: Change) => Change} */
export function inverse(change) {
  const done = change.done === undefined ? {} : { done: !change.done };
  return { ...change, remove: change.add, add: change.remove, undoing: true, ...done };
}

/** @type {(marking: Marking, change: Change) => Annotation[]} */
export function neighbours(marking, change) {
  const touched = [...change.remove, ...change.add];
  return marking.annotations.filter((each) => touched.some((span) => overlap(span, each)));
}

/**
 * What has appeared where a change was made, since it was made.
 * @type {(marking: Marking, change: Change, seen: Annotation[]) => Annotation[]}
 */
export function rivals(marking, change, seen) {
  return neighbours(marking, change).filter(
    (each) => !each.suggested && !holds(seen, each) && !holds(change.add, each),
  );
}

/** @type {(marking: Marking, change: Change, seen: Annotation[]) => "made" | "fits" | "clashes"} */
export function judge(marking, change, seen) {
  /** @param {Annotation} annotation */
  const stored = (annotation) => holds(marking.annotations, annotation);
  // Suggestions come and go with work in other documents, so their presence proves nothing.
  const [remove, add] = [change.remove.filter((each) => !each.suggested), change.add.filter((each) => !each.suggested)];
  const contested = rivals(marking, change, seen).length > 0;
  const provable = remove.length + add.length > 0 || change.remove.length + change.add.length === 0;
  const removed = remove.every((each) => !stored(each) || holds(add, each));
  if (provable && removed && add.every(stored) && (change.done ?? marking.done) === marking.done) {
    // A deletion has not been made if the annotation lives on in another form.
    return contested && !add.length ? "clashes" : "made";
  }
  return remove.every(stored) && !contested ? "fits" : "clashes";
}
