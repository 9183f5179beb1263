// Changes show at once, wait here, and go to the server one at a time. Each stays on the shelf until it is stored,
// so the next page opened in this browser finishes what this one could not.

import { Failed } from "./api.js";
import { applied, judge, neighbours, overlap, rivals } from "./changes.js";
import { exchange, stored } from "./sheets.js";
import * as shelf from "./shelf.js";
import { changed, settings } from "./state.js";

/** @typedef {import("./types.js").Change} Change */
/** @typedef {import("./types.js").Parcel} Parcel */
/** @typedef {import("./types.js").Refusal} Refusal */
/** @typedef {import("./types.js").Sheet} Sheet */

const [FIRST_PAUSE, LONGEST_PAUSE] = [1000, 15_000];
const TAB = Math.random().toString(36).slice(2, 12);

/**
 * Converts a change that release 0.1 left in this browser. If a name is unknown by now, the server will refuse it.
 * @type {(parcel: Parcel) => Parcel}
 */
function withIds(parcel) {
  if (parcel.byId) return parcel;
  /** @type {(among: {id: string, name: string}[], name: string) => string} */
  const idOf = (among, name) => among.find((each) => each.name === name)?.id ?? name;
  for (const each of [...parcel.change.remove, ...parcel.change.add, ...parcel.seen]) {
    const fields = Object.entries(each.fields).map(([name, value]) => [idOf(settings.fields, name), value]);
    Object.assign(each, { type: idOf(settings.types, each.type), fields: Object.fromEntries(fields) });
  }
  return { ...parcel, byId: true };
}

export const outbox = {
  /** @type {Parcel[]} */
  parcels: shelf.namesFrom("change:").flatMap((name) => {
    const parcel = shelf.get(name);
    return parcel ? [{ ...withIds(parcel), shelved: true }] : [];
  }),
  /** @type {Failed | "clash" | null} What holds up the first parcel. */
  obstacle: null,
  /** @type {Refusal[]} They stay, in every tab, until the user dismisses them or annotates that text again. */
  refusals: shelf.get("refusals") ?? [],
  /** @type {(change: Change) => void} */
  onRefusal() {},
  /** @type {(number: number) => void} */
  onNews() {},
  /** @type {(number: number) => void} */
  onSaved() {},
};
let stamp = 0;
let pause = FIRST_PAUSE;
let timer = 0;
/** @type {Promise<void> | null} */
let sending = null;
let held = Promise.resolve();

addEventListener("storage", () => {
  outbox.refusals = shelf.get("refusals") ?? outbox.refusals;
  changed();
});

/** @param {Refusal[]} refusals */
export function setRefusals(refusals) {
  outbox.refusals = refusals;
  shelf.put("refusals", refusals);
}

/**
 * A document with the changes that are still on their way.
 * @param {number} number
 * @returns {Sheet | undefined}
 */
export function shown(number) {
  const sheet = stored(number);
  return sheet && waitingFor(number).reduce((so, { change }) => ({ ...so, ...applied(so, change) }), sheet);
}

/** @param {number} number */
export const waitingFor = (number) => outbox.parcels.filter(({ change }) => change.number === number);

/** @param {Change} change */
export function post(change) {
  const sheet = shown(change.number);
  stamp = Math.max(stamp + 1, Date.now());
  const parcel = { name: `change:${stamp}:${TAB}`, change, seen: sheet ? neighbours(sheet, change) : [], byId: true };
  /** @param {Change} refused */
  const replaces = (refused) =>
    refused.number === change.number && refused.add.some((one) => change.add.some((other) => overlap(one, other)));
  setRefusals(outbox.refusals.filter((refusal) => !replaces(refusal.change)));
  outbox.parcels.push({ ...parcel, shelved: shelf.put(parcel.name, parcel) });
  flush();
}

/**
 * Sends nothing for a moment, during which a change can be withdrawn without a trace.
 * @param {number} milliseconds
 */
export function holdBack(milliseconds) {
  held = new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * Says whether it was in time.
 * @param {Change} change
 */
export function withdraw(change) {
  const parcel = outbox.parcels.find((each) => each.change === change && !each.sent);
  if (parcel) forget(parcel);
  return Boolean(parcel);
}

/** Resolves once the outbox is empty or held up. */
export function flush() {
  clearTimeout(timer);
  if (!sending && outbox.parcels.length) sending = sendAll();
  return sending ?? Promise.resolve();
}

async function sendAll() {
  for (; outbox.parcels.length; changed()) {
    await held;
    const parcel = outbox.parcels[0];
    if (!parcel) break;
    parcel.sent = true;
    try {
      outbox.obstacle = await send(parcel);
      pause = FIRST_PAUSE;
    } catch (error) {
      if (!(error instanceof Failed)) throw error;
      outbox.obstacle = error;
      if (error.kind !== "closed") timer = setTimeout(flush, pause);
      pause = Math.min(pause * 2, LONGEST_PAUSE);
    }
    if (outbox.obstacle) break;
  }
  sending = null;
  changed();
}

/**
 * @param {Parcel} parcel
 * @returns {Promise<"clash" | null>}
 */
async function send(parcel) {
  const { number, remove, add, done, restoring, undoing } = parcel.change;
  if (parcel.shelved && !shelf.get(parcel.name) && shelf.intact()) {
    await exchange(number); // another tab has sent it
    return forget(parcel);
  }
  // Only the server's present word can show that a change is needless or impossible.
  let sheet = stored(number);
  if (!sheet || judge(sheet, parcel.change, parcel.seen) !== "fits") sheet = await exchange(number);
  const verdict = judge(sheet, parcel.change, parcel.seen);
  if (verdict !== "fits") return verdict === "made" ? forget(parcel) : "clash";
  try {
    const adding = restoring ? add : add.map((each) => ({ ...each, origin: undefined }));
    await exchange(number, { revision: sheet.revision, remove, add: adding, done, undoing, token: parcel.name });
    forget(parcel);
    outbox.onSaved(number);
  } catch (error) {
    if (error instanceof Failed && error.kind === "closed") await exchange(number);
    if (!(error instanceof Failed) || (error.kind !== "stale" && error.kind !== "refused")) throw error;
    if (error.kind === "refused") {
      const others = outbox.refusals.filter(({ name }) => name !== parcel.name);
      setRefusals([...others, { name: parcel.name, change: parcel.change, reason: error.message }]);
      abandon(parcel);
      outbox.onRefusal(parcel.change);
    } else if (judge(await exchange(number), parcel.change, parcel.seen) === "fits") outbox.onNews(number);
  }
  return null;
}

/** @param {Parcel} parcel */
function forget(parcel) {
  outbox.parcels = outbox.parcels.filter((each) => each !== parcel);
  shelf.drop(parcel.name);
  return null;
}

/**
 * Later changes may have built on the one that goes. Those that replace its annotation now replace what it would
 * have replaced, so that a refused step does not take a good one with it.
 * @param {Parcel} parcel
 */
function abandon(parcel) {
  forget(parcel);
  const made = JSON.stringify(parcel.change.add);
  const heir = waitingFor(parcel.change.number).find(({ change }) => JSON.stringify(change.remove) === made);
  if (heir && parcel.change.add.length) {
    rewrite(heir, { ...heir.change, remove: parcel.change.remove }, [...heir.seen, ...parcel.seen]);
  }
}

/** @type {(parcel: Parcel, change: Change, seen: Parcel["seen"]) => void} */
function rewrite(parcel, change, seen) {
  Object.assign(parcel.change, change); // in place, since the history holds it too
  parcel.seen = seen;
  parcel.shelved = shelf.put(parcel.name, parcel);
}

/**
 * Ends a clash.
 * @param {"mine" | "theirs"} winner
 */
export function settle(winner) {
  const parcel = outbox.parcels[0];
  const sheet = parcel && stored(parcel.change.number);
  if (!parcel || !sheet) return;
  const { change, seen } = parcel;
  if (winner === "mine") {
    const here = neighbours(sheet, change);
    const standing = change.remove.filter(
      (each) => judge(sheet, { ...change, remove: [each], add: [] }, here) === "fits",
    );
    rewrite(parcel, { ...change, remove: [...standing, ...rivals(sheet, change, seen)], restoring: true }, here);
  } else forget(parcel);
  outbox.obstacle = null;
  flush();
}

export function discardAll() {
  outbox.parcels.forEach(forget);
  outbox.obstacle = null;
  changed();
}
