/** How a text or a list of messages is shown and compared, as in the Python SDK's content.py. */

import { blake2b } from "@noble/hashes/blake2";
import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils";

const MASKED = /"?\[masked [a-z A-Z]{1,40}\]"?/;

/** The value as a reviewer reads it. Nothing in it is left out, or it could hide an order. */
export function textOf(value: unknown): string {
  return typeof value === "string" ? value : canonical(value);
}

/** The value in its own shape, but reading as this text. */
export function withText(value: unknown, text: string): unknown {
  return typeof value === "string" ? text : JSON.parse(text);
}

/** Whether this is the value that the server shows so, with any secrets masked. */
export function readsAs(value: unknown, shown: string): boolean {
  const [first = "", ...others] = shown.split(MASKED);
  const text = wellFormed(textOf(value));
  if (!others.length) return text === shown;
  let position = first.length;
  for (const piece of others) {
    position = text.indexOf(piece, position);
    if (position < 0) return false;
    position += piece.length;
  }
  return text.startsWith(first) && text.endsWith(others.at(-1)!);
}

/** Empty for a record that does not exist. */
export function hashOf(value: unknown): string {
  return value == null ? "" : bytesToHex(sha256(bytesOf(canonical(value))));
}

/** A keyed hash, by which something erased can be known again. */
export function markOf(salt: string, ...parts: string[]): string {
  const key = salt ? bytesOf(salt) : undefined;
  return bytesToHex(blake2b(bytesOf(parts.join("\0")), { key, dkLen: 16 }));
}

export function bytesOf(text: string): Uint8Array {
  return utf8ToBytes(wellFormed(text));
}

/** JSON that the server can read, which half of a surrogate pair would prevent. */
export function jsonOf(value: unknown): string {
  return JSON.stringify(value, (_, part) => (typeof part === "string" ? wellFormed(part) : part));
}

export function randomHex(bytes: number): string {
  return bytesToHex(crypto.getRandomValues(new Uint8Array(bytes)));
}

function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, "?");
}

function canonical(value: unknown): string {
  return asPython(JSON.parse(jsonOf(value)));
}

/** With the spaces and the sorted keys of Python's `json.dumps`. */
function asPython(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(asPython).join(", ")}]`;
  if (!value || typeof value !== "object") return JSON.stringify(value);
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${entries.map(([key, inner]) => `${asPython(key)}: ${asPython(inner)}`).join(", ")}}`;
}
