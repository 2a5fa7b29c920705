// Reading a JSON Schema, as far as a form needs it.

import { isObject, items, members, words } from "./json.js";

const MOST_STEPS = 64;

/**
 * With its local `$ref` followed and its `allOf` merged. What cannot be followed may be anything.
 * @type {(schema: Foreign, root: Foreign, budget?: {steps: number}) => Record<string, Foreign>}
 */
export function resolved(schema, root, budget = { steps: MOST_STEPS }) {
  if (!isObject(schema) || --budget.steps < 0) return {};
  const { $ref, allOf, ...own } = schema;
  const steps = typeof $ref === "string" && $ref.startsWith("#") ? $ref.split("/").slice(1) : null;
  const target = steps?.reduce(
    (inner, step) => inner?.[step.replaceAll("~1", "/").replaceAll("~0", "~")],
    root,
  );
  const parts = [target, ...items(allOf)].filter(isObject).map((part) => resolved(part, root, budget));
  return [...parts, own].reduce(merged);
}

/** @type {(a: Record<string, Foreign>, b: Record<string, Foreign>) => Record<string, Foreign>} */
function merged(a, b) {
  const earlier = new Map(members(a.properties));
  const later = members(b.properties).map(([name, inner]) => [
    name,
    earlier.has(name) ? { ...earlier.get(name), ...inner } : inner,
  ]);
  const properties = [...earlier, ...later];
  const both = { ...a, ...b, required: [...items(a.required), ...items(b.required)] };
  return properties.length > 0 ? { ...both, properties: Object.fromEntries(properties) } : both;
}

/**
 * The alternatives of a union, each with what they share.
 * @type {(schema: Record<string, Foreign>, root: Foreign) => Record<string, Foreign>[] | null}
 */
export function variants(schema, root) {
  const { anyOf, oneOf, ...shared } = schema;
  const branches = items(anyOf ?? oneOf).map((branch) => resolved(branch, root));
  const types = items(schema.type).map((type) => ({ type }));
  const all = (branches.length > 0 ? branches : types).map((branch) =>
    merged({ ...shared, title: undefined }, branch),
  );
  return all.length > 0 ? all : null;
}

/** @type {(schema: Record<string, Foreign>, root: Foreign) => [value: unknown, label: string][] | null} */
export function choices(schema, root) {
  if ("const" in schema) return [[schema.const, words(schema.title) || words(schema.const)]];
  const isAllText = items(schema.enum).every((value) => typeof value === "string" || value === null);
  if (Array.isArray(schema.enum))
    return schema.enum.map((value, at) => [
      value,
      words(schema.enumNames?.[at]) || (isAllText && value) || JSON.stringify(value),
    ]);
  if (schema.type === "boolean")
    return [
      [true, "true"],
      [false, "false"],
    ];
  const all = variants(schema, root);
  return all?.every((variant) => "const" in variant)
    ? all.flatMap((variant) => choices(variant, root) ?? [])
    : null;
}

/** @type {(schema: Record<string, Foreign>) => string} */
export function typeOf(schema) {
  if (typeof schema.type === "string") return schema.type;
  return schema.properties ? "object" : schema.items ? "array" : "";
}

/** @type {(schema: Record<string, Foreign>, value: unknown) => boolean} */
export function hasType(schema, value) {
  const simple = JSON.isRawJSON?.(value) ? "number" : typeof value;
  const type = value === null ? "null" : Array.isArray(value) ? "array" : simple;
  return typeOf(schema).replace("integer", "number") === type;
}

/** @type {(schema: Record<string, Foreign>, value: unknown) => boolean} Roughly, to choose a union's alternative. */
export function fits(schema, value) {
  const tagsAgree = members(schema.properties).every(
    ([key, inner]) => inner?.const === undefined || Object(value)[key] === inner.const,
  );
  return hasType(schema, value) && tagsAgree && items(schema.required).every((key) => key in Object(value));
}

/** @type {(schema: Record<string, Foreign>, root: Foreign) => string} Its type and its limits, in a few words. */
export function hint(schema, root) {
  const types = (variants(schema, root) ?? [schema]).map(typeOf).filter(Boolean);
  const limits = {
    format: "",
    minimum: "≥ ",
    maximum: "≤ ",
    exclusiveMinimum: "> ",
    exclusiveMaximum: "< ",
    minLength: "length ≥ ",
    maxLength: "length ≤ ",
    minItems: "items ≥ ",
    maxItems: "items ≤ ",
    pattern: "matches ",
  };
  const stated = Object.entries(limits).filter(
    ([key]) =>
      schema[key] !== undefined &&
      words(schema[key]).length < 40 &&
      words(schema[key]) !== String(Number.MAX_SAFE_INTEGER),
  );
  return [[...new Set(types)].join(" or "), ...stated.map(([key, lead]) => lead + words(schema[key]))]
    .filter(Boolean)
    .join(", ");
}
