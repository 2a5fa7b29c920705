// Asking seatrial. The page's own address holds the token.

import { parse } from "./json.js";

/** @type {(route: string, body?: object, signal?: AbortSignal) => Promise<Foreign>} */
export async function ask(route, body = {}, signal) {
  const response = await fetch(`api/${route}`, { method: "POST", body: JSON.stringify(body), signal });
  if (!response.ok) throw new Error(await response.text());
  const text = await response.text();
  const { value, error } = route === "news" ? JSON.parse(text) : parse(text);
  if (error !== undefined) throw new Error(error);
  return value;
}
