// Applies, inverts and checks changes. A change removes some annotations and adds others, so its inverse undoes it,
// and it can be checked against any later state of its document.

/** @typedef {import("./types.js").Annotation} Annotation */
/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").AnnotationState} AnnotationState */
/** @typedef {import("./types.js").Span} Span */

/** @param {Span} span */
export const getSpanKey = ({ section, start, end }) => `${section}:${start}:${end}`;

/**
 * No two annotations of a document share a place and a class.
 * @param {Annotation} annotation
 */
export const getKey = (annotation) => `${getSpanKey(annotation)}:${annotation.type}`;

/** @param {Annotation} annotation */
const serialize = (annotation) =>
  JSON.stringify([
    getKey(annotation),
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
const contains = (annotations, sought) =>
  annotations.some((each) => each.start === sought.start && serialize(each) === serialize(sought));

/** @type {(marking: AnnotationState, change: Change) => AnnotationState} */
export function applyChange(marking, change) {
  const gone = new Set([...change.remove, ...change.add].map(getKey));
  /** @param {Annotation} each */
  const stays = (each) =>
    !gone.has(getKey(each)) && !(each.suggested && change.add.some((added) => overlap(added, each)));
  const annotations = [...marking.annotations.filter(stays), ...change.add];
  return { annotations: annotations.sort(inReadingOrder), done: change.done ?? marking.done };
}

/** @type {(change: Change) => Change} */
export function invertChange(change) {
  const done = change.done === undefined ? {} : { done: !change.done };
  return { ...change, remove: change.add, add: change.remove, undoing: true, ...done };
}

/** @type {(marking: AnnotationState, change: Change) => Annotation[]} */
export function findNeighbours(marking, change) {
  const touched = [...change.remove, ...change.add];
  return marking.annotations.filter((each) => touched.some((span) => overlap(span, each)));
}

/**
 * Finds the annotations that somebody has added at a change's place since the change was made.
 * @type {(marking: AnnotationState, change: Change, seen: Annotation[]) => Annotation[]}
 */
export function findConflicts(marking, change, seen) {
  return findNeighbours(marking, change).filter(
    (each) => !each.suggested && !contains(seen, each) && !contains(change.add, each),
  );
}

/** @type {(marking: AnnotationState, change: Change, seen: Annotation[]) => "made" | "fits" | "clashes"} */
export function checkChange(marking, change, seen) {
  /** @param {Annotation} annotation */
  const stored = (annotation) => contains(marking.annotations, annotation);
  // Suggestions come and go with work in other documents, so their presence proves nothing.
  const [remove, add] = [change.remove.filter((each) => !each.suggested), change.add.filter((each) => !each.suggested)];
  const contested = findConflicts(marking, change, seen).length > 0;
  const provable = remove.length + add.length > 0 || change.remove.length + change.add.length === 0;
  const removed = remove.every((each) => !stored(each) || contains(add, each));
  if (provable && removed && add.every(stored) && (change.done ?? marking.done) === marking.done) {
    // A deletion has not been made if the annotation still exists in an edited form.
    return contested && !add.length ? "clashes" : "made";
  }
  return remove.every(stored) && !contested ? "fits" : "clashes";
}
