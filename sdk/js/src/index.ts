/** Puts an agent's memory under memoryadmin. Nothing here needs Node, so a Worker can import it. */

import type { Namespace } from "./adapters/binding-types.js";
import { wrapBinding } from "./adapters/binding.js";
import type { BindingOptions } from "./adapters/profiles.js";
import { wrapSession } from "./adapters/session.js";
import type { Session, SessionOptions } from "./adapters/sessions.js";
import { isWrapped } from "./wrapping.js";

export { trusted } from "./adapters/binding.js";
export { profileFor } from "./adapters/profiles.js";
export { Connection, type ConnectionOptions } from "./connection.js";
export { Rejected, Unavailable } from "./server.js";
export { kvSpool, type Spool } from "./spool.js";
export type { Verdict } from "./verdicts.js";
export type { BindingOptions, SessionOptions };

/** A drop-in replacement for `target` that reports its use, asks the gate and obeys commands. */
export function govern<T extends Namespace>(target: T, options: BindingOptions): T;
export function govern<T extends Session>(target: T, options: SessionOptions): T;
export function govern(target: Namespace | Session, options: BindingOptions | SessionOptions) {
  if (isWrapped(target)) return target;
  // An RPC stub seems to have every method, so the binding is tried first.
  if (typeof (target as Namespace).getProfile === "function") {
    return wrapBinding(target as Namespace, options as BindingOptions);
  }
  if (typeof (target as Session).getSessionId === "function") {
    return wrapSession(target as Session, options as SessionOptions);
  }
  throw new TypeError("govern() takes an OpenAI Agents session or an Agent Memory binding.");
}
