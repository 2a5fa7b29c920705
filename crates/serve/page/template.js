// URI templates (RFC 6570), for values that are strings.

const EXPRESSION = /\{([+#./;?&]?)([^{}]*)\}/g;

/** @type {(list: string) => {name: string, most: number}[]} */
const specs = (list) =>
  list.split(",").map((spec) => {
    const [name, most] = spec.replace(/\*$/, "").split(":");
    return { name, most: most ? Number(most) : Infinity };
  });

/** @type {(template: string) => {name: string, required: boolean}[]} */
export const variables = (template) =>
  Array.from(template.matchAll(EXPRESSION)).flatMap(([, operator, list]) =>
    specs(list).map(({ name }) => ({ name, required: operator === "" || operator === "+" })),
  );

/** @type {(template: string, values: Record<string, unknown>) => string} */
export const expand = (template, values) =>
  template.replace(EXPRESSION, (_, /** @type {string} */ operator, /** @type {string} */ list) => {
    const [keepsReserved, isNamed] = [/[+#]/.test(operator), /[;?&]/.test(operator)];
    const given = specs(list).filter(({ name }) => Object.hasOwn(values, name));
    const parts = given.map(({ name, most }) => {
      const value = [...String(values[name]).toWellFormed()].slice(0, most).join("");
      const encoded = keepsReserved
        ? encodeURI(value).replace(/%25([0-9a-f]{2})/gi, "%$1")
        : encodeURIComponent(value);
      return isNamed ? `${name}=${encoded}` : encoded;
    });
    const separator = operator === "?" ? "&" : /[./;&]/.test(operator) ? operator : ",";
    return parts.length > 0 ? operator.replace("+", "") + parts.join(separator) : "";
  });
