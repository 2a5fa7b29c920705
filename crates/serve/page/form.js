// A form made from a schema. It refuses nothing: what does not fit is for the server to judge.

import { button, fill, h } from "./dom.js";
import { isObject, items, members, tryParse, words } from "./json.js";
import { choices, fits, hasType, hint, resolved, typeOf, variants } from "./schema.js";

/** A schema may refer to itself, so what is deeper or beyond these is written as JSON. */
const DEEPEST = 8;
const MOST_FIELDS = 1000;

/** @typedef {(name: string, typed: string) => Promise<string[]>} Completer */
/** @typedef {{root: Foreign, depth: number, name: string, isRequired: boolean, made: {fields: number}, complete?: Completer}} Place */
/** @typedef {(schema: Record<string, Foreign>, value: Foreign, place: Place) => Field} Maker */

let ids = 0;

/** @type {(schema: Foreign, value: unknown, complete?: Completer) => Field} */
export function form(schema, value, complete) {
  const root = resolved(schema, schema);
  const place = {
    root: schema,
    depth: 0,
    name: "arguments",
    isRequired: true,
    made: { fields: 0 },
    complete,
  };
  return field({ ...root, type: "object" }, value, place);
}

/** @type {Maker} */
function field(schema, given, outer) {
  const [value, place] = [
    given !== undefined ? given : outer.isRequired ? schema.default : (schema.default ?? undefined),
    { ...outer, depth: outer.depth + 1 },
  ];
  if (place.depth > DEEPEST || ++place.made.fields > MOST_FIELDS) return jsonField(schema, value, place);
  const options = choices(schema, place.root);
  if (options) return choiceField(options, value, place);
  const alternatives = variants(schema, place.root);
  if (alternatives) return unionField(alternatives, value, place);
  // A value of the wrong type is there on purpose.
  if (value !== undefined && !hasType(schema, value)) return jsonField(schema, value, place);
  const isClosed = outer.depth === 0 && !schema.additionalProperties;
  const type = typeOf(schema);
  if (type === "object" && (members(schema.properties).length > 0 || isClosed))
    return objectField(schema, value, place);
  if (type === "array" && isObject(schema.items) && !schema.prefixItems)
    return arrayField(schema, value, place);
  if (type === "null") return choiceField([[null, "null"]], value, place);
  return ["string", "number", "integer"].includes(type)
    ? textField(schema, value, place)
    : jsonField(schema, value, place);
}

/** @type {Maker} */
function textField(schema, value, { name, isRequired, complete }) {
  const isText = typeOf(schema) === "string";
  const properties = {
    value: words(value),
    ariaLabel: name,
    spellcheck: false,
    placeholder: words(items(schema.examples)[0]),
  };
  const input =
    isText && !complete
      ? h("textarea", { ...properties, rows: 1 })
      : h("input", { ...properties, autocomplete: "off" });
  const read = () => {
    if (input.value === "") return isText && (isRequired || value === "") ? "" : undefined;
    return isText ? input.value : numberOrText(input.value);
  };
  if (!complete) return { element: input, read };
  const offers = h("datalist", { id: `field-${++ids}` });
  input.setAttribute("list", offers.id);
  input.onfocus = input.oninput = async () => {
    const typed = input.value;
    const values = await complete(name, typed);
    if (typed === input.value)
      fill(
        offers,
        values.map((offered) => h("option", { value: offered })),
      );
  };
  return { element: h("div", {}, input, offers), read };
}

/** @type {(typed: string) => unknown} JSON has no `.5`, `+2` or `007`. */
const numberOrText = (typed) =>
  tryParse(typed) ?? (/^\s*[+-]?(\d+\.?\d*|\.\d+)\s*$/.test(typed) ? Number(typed) : typed);

/** @type {Maker} What is not JSON is taken as a string. */
function jsonField(schema, value, { name, isRequired }) {
  const empty = { object: "{}", array: "[]" }[typeOf(schema)];
  const written = value === undefined ? (isRequired && empty) || "" : JSON.stringify(value);
  const input = h("textarea", {
    className: "mono",
    rows: 1,
    value: written,
    ariaLabel: name,
    placeholder: "JSON",
    spellcheck: false,
  });
  const read = () => {
    const parsed = tryParse(input.value);
    return parsed === undefined && input.value !== "" ? input.value : parsed;
  };
  return { element: input, read };
}

/** @type {(options: [unknown, string][], value: unknown, place: Place) => Field} */
function choiceField(options, value, { name, isRequired }) {
  const all = isRequired && options.length > 0 ? [...options] : [[undefined, "(left out)"], ...options];
  const at = () => all.findIndex(([option]) => JSON.stringify(option) === JSON.stringify(value));
  if (value !== undefined && at() < 0) all.push([value, words(value)]);
  const select = h(
    "select",
    { ariaLabel: name },
    all.map(([, label]) => h("option", {}, words(label))),
  );
  // An unread question such as `confirm` is not to be answered with yes.
  select.selectedIndex =
    at() >= 0
      ? at()
      : Math.max(
          0,
          all.findIndex(([option]) => option === false),
        );
  return { element: select, read: () => all[select.selectedIndex][0] };
}

/** @type {(alternatives: Record<string, Foreign>[], value: unknown, place: Place) => Field} */
function unionField(alternatives, value, place) {
  // For an optional field, `null` is only another way to leave it out.
  const offered = alternatives.filter((one) => one.type !== "null" || place.isRequired || value === null);
  if (offered.length === 1) return field(offered[0], value, place);
  if (offered.length === 0) return jsonField({}, value, place);
  const label = (/** @type {Record<string, Foreign>} */ one) => {
    const tag = members(one.properties).find(([, inner]) => inner?.const !== undefined)?.[1].const;
    return (
      words(one.title) || words(tag) || items(one.required).map(words).join(", ") || typeOf(one) || "anything"
    );
  };
  const select = h(
    "select",
    { ariaLabel: `${place.name}: form` },
    offered.map((one) => h("option", {}, label(one))),
  );
  select.selectedIndex = Math.max(
    0,
    offered.findIndex((one) => fits(one, value)),
  );
  let inner = field(offered[select.selectedIndex], value, place);
  const holder = h("div", {}, inner.element);
  select.onchange = () => {
    inner = field({ ...offered[select.selectedIndex], default: undefined }, undefined, {
      ...place,
      isRequired: true,
    });
    fill(holder, inner.element);
  };
  return { element: h("div", "union", select, holder), read: () => inner.read() };
}

/** @type {Maker} */
function objectField(schema, value, place) {
  if (place.isRequired) return membersField(schema, value, place);
  /** @type {Field | null} */
  let inner = null;
  const element = h("div");
  const set = (/** @type {boolean} */ isThere, /** @type {unknown} */ given) => {
    inner = isThere ? membersField(schema, given, place) : null;
    const toggle = button(
      `${isThere ? "Leave out" : "Add"} ${place.name}`,
      () => set(!isThere, undefined).focus(),
      "quiet",
    );
    fill(element, inner?.element, toggle);
    return /** @type {HTMLElement} */ (element.querySelector("input, textarea, select, button"));
  };
  set(value !== undefined, value);
  return { element, read: () => inner?.read() };
}

/** @type {Maker} Members that the schema does not name are kept. */
function membersField(schema, value, place) {
  const given = new Map(members(value));
  const declared = members(schema.properties);
  const others = [...given.keys()].filter((name) => declared.every(([known]) => known !== name));
  const fields = [...declared, ...others.map((name) => /** @type {[string, Foreign]} */ ([name, {}]))].map(
    ([name, written]) => {
      const [inner, isRequired] = [resolved(written, place.root), items(schema.required).includes(name)];
      // What was taken out of the JSON stays out.
      const made = field(value === undefined ? inner : { ...inner, default: undefined }, given.get(name), {
        ...place,
        name,
        isRequired,
      });
      const control = made.element.matches("input, textarea, select")
        ? made.element
        : made.element.querySelector(":scope > input");
      const label = h(
        "label",
        { htmlFor: control ? (control.id = `field-${++ids}`) : "" },
        h("b", {}, name),
        isRequired && h("span", "required", " required"),
      );
      const description = words(inner.description) || (inner.title !== name && words(inner.title));
      const element = h(
        "div",
        "field",
        h("div", "row", label, h("span", "dim", hint(inner, place.root))),
        description && h("p", "dim lines", description),
        made.element,
      );
      return { name, element, read: made.read };
    },
  );
  return {
    element: h(
      "div",
      place.depth > 1 ? "members nested" : "members",
      fields.length > 0 ? fields.map((one) => one.element) : h("p", "dim", "It takes no arguments."),
    ),
    read: () =>
      Object.fromEntries(
        fields.map((one) => [one.name, one.read()]).filter(([, read]) => read !== undefined),
      ),
  };
}

/** @type {Maker} */
function arrayField(schema, value, place) {
  const item = resolved(schema.items, place.root);
  const orNothing = (/** @type {unknown[]} */ all) =>
    all.length > 0 || place.isRequired || Array.isArray(value) ? all : undefined;
  const options = item.type === "boolean" ? null : choices(item, place.root);
  const ticked = options?.map(([option]) => option).filter((option) => items(value).includes(option));
  // Boxes can show neither another order nor a repeat.
  if (options && JSON.stringify(ticked) === JSON.stringify(items(value))) {
    const boxes = options.map(([option]) =>
      h("input", { type: "checkbox", checked: items(value).includes(option) }),
    );
    const element = h(
      "div",
      { className: "row", role: "group", ariaLabel: place.name },
      options.map(([, label], at) => h("label", {}, boxes[at], " ", label)),
    );
    return {
      element,
      read: () => orNothing(options.filter((_, at) => boxes[at].checked).map(([option]) => option)),
    };
  }
  /** @type {Set<Field>} */
  const fields = new Set();
  const list = h("div");
  const add = (/** @type {unknown} */ given) => {
    const made = field(item, given, { ...place, name: `${place.name} item`, isRequired: true });
    const remove = button("Remove", () => (fields.delete(made), row.remove(), more.focus()), "quiet");
    const row = h("div", "entry", made.element, remove);
    fields.add(made);
    list.append(row);
    return row.querySelector("input, textarea, select, button");
  };
  const more = button(
    `Add to ${place.name}`,
    () => /** @type {HTMLElement} */ (add(undefined)).focus(),
    "quiet",
  );
  items(value).forEach(add);
  return {
    element: h("div", {}, list, more),
    read: () => orNothing(Array.from(fields, (one) => one.read()).filter((read) => read !== undefined)),
  };
}
