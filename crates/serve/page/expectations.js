// Choosing the parts of a result that a test is to hold it to.

import { h } from "./dom.js";
import { clip, isObject, items, members, words } from "./json.js";

const MOST_PARTS = 60;
const DEEPEST = 5;
/** A longer text is unlikely to come again just so. */
const SHORT_CHARS = 200;

/** A part of the result. `read` gives its matcher, or `undefined` if nothing in it is chosen. */
/** @typedef {{rows: HTMLElement[], read: () => unknown}} Part */

/** @type {(outcome: Outcome) => {element: HTMLElement, read: () => Record<string, unknown>}} */
export function expectations({ text, json, error, code, sent }) {
  const [room, hasJson] = [{ parts: MOST_PARTS }, isObject(json) || Array.isArray(json)];
  const blocks = items(sent?.content).map((block) => ({ type: block?.type }));
  /** @type {[string, Part | false][]} */
  const all = [
    ["error", error !== undefined && part("error", error, true, room)],
    ["code", typeof code === "number" && part("code", code, true, room)],
    ["text", Boolean(text) && part("text", text, !hasJson, room)],
    ["json", hasJson && part("json", json, true, room)],
    [
      "result",
      error === undefined &&
        blocks.some((block) => block.type !== "text") &&
        row(
          "the blocks",
          blocks.map((block) => words(block.type)).join(", "),
          { "have these types": () => ({ content: blocks }) },
          true,
        ),
    ],
  ];
  const parts = all.flatMap(([key, one]) => (one ? [{ key, ...one }] : []));
  const read = () => ({
    ...(error === undefined ? {} : { error: true }),
    ...chosen(parts.map((one) => [one.key, one.read()])),
  });
  return {
    element: h(
      "div",
      "parts",
      parts.map((one) => one.rows),
    ),
    read,
  };
}

/** @type {(pairs: [string, unknown][]) => Record<string, unknown>} */
const chosen = (pairs) => Object.fromEntries(pairs.filter(([, matcher]) => matcher !== undefined));

/** @type {(path: string, shown: Child, ways: Record<string, () => unknown>, isChosen: boolean) => Part} */
function row(path, shown, ways, isChosen) {
  const box = h("input", { type: "checkbox", checked: isChosen });
  const way = h(
    "select",
    { ariaLabel: `${path}: how`, onchange: () => (box.checked = true) },
    Object.keys(ways).map((name) => h("option", {}, name)),
  );
  const element = h(
    "div",
    "part",
    h("label", "mono", box, " ", path),
    way,
    typeof shown === "string" ? h("span", "mono", shown) : shown,
  );
  return { rows: [element], read: () => (box.checked ? ways[way.value]() : undefined) };
}

/** @type {(path: string, value: Foreign, isChosen: boolean, room: {parts: number}, depth?: number) => Part} */
function part(path, value, isChosen, room, depth = 0) {
  const isWhole = --room.parts <= 0 || depth === DEEPEST;
  if (typeof value === "string") {
    const isShort = value.length <= SHORT_CHARS;
    const input = h("textarea", {
      className: "mono",
      rows: 1,
      ariaLabel: `${path}: value`,
      value: isShort ? value : value.trim().split("\n")[0].slice(0, 80),
    });
    // A text area changes line endings, so what is untouched is taken from the result.
    const initial = input.value;
    const typed = () => (isShort && input.value === initial ? value : input.value);
    const ways = {
      ...(isShort && { equals: typed }),
      contains: () => (typed() ? { $contains: typed() } : { $type: "string" }),
      "is any text": () => ({ $type: "string" }),
    };
    return row(path, input, ways, isChosen);
  }
  const inner = members(value);
  // A key that begins with `$` would be read as an operator.
  if (inner.length > 0 && !isWhole && inner.every(([key]) => !key.startsWith("$"))) {
    const parts = inner.flatMap(([key, member]) =>
      room.parts > 0 ? [{ key, ...part(`${path}.${key}`, member, isChosen, room, depth + 1) }] : [],
    );
    return {
      rows: parts.flatMap((one) => one.rows),
      read: () => unlessEmpty(chosen(parts.map((one) => [one.key, one.read()]))),
    };
  }
  const shown = clip(JSON.stringify(value), 120);
  if (!Array.isArray(value)) {
    const type = isObject(value)
      ? "object"
      : value === null
        ? "null"
        : typeof value === "boolean"
          ? "boolean"
          : "number";
    return row(
      path,
      shown,
      {
        equals: () => (isObject(value) ? { $eq: value } : value),
        [`is any ${type}`]: () => ({ $type: type }),
      },
      isChosen,
    );
  }
  const ways = {
    [`has length ${value.length}`]: () => ({ $length: value.length }),
    equals: () => ({ $eq: value }),
    "is any list": () => ({ $type: "array" }),
  };
  const [whole, first] = [
    row(path, shown, ways, isChosen),
    value.length > 0 && !isWhole ? part(`${path}[some]`, value[0], false, room, depth + 1) : null,
  ];
  return {
    rows: [...whole.rows, ...(first?.rows ?? [])],
    read: () => unlessEmpty({ ...Object(whole.read()), ...chosen([["$some", first?.read()]]) }),
  };
}

/** @type {(matcher: object) => object | undefined} */
const unlessEmpty = (matcher) => (Object.keys(matcher).length > 0 ? matcher : undefined);
