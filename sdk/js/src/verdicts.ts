/** Tells the application, and through it the model, what the gate made of each write. */

import type { Where } from "./record-commands.js";

const FOR_MODEL = {
  allow: "Saved.",
  hold: "Not saved yet: this change awaits a person's review. Do not try it again.",
  block: "Not saved: this change was blocked. Do not try it again.",
  wait: "Not saved yet: this change waits until it can be checked. Do not try it again.",
};

export interface Verdict {
  /** With `wait`, the server is away. */
  outcome: keyof typeof FOR_MODEL;
  store: string;
  address: string;
  recordId: string;
  reasons: string[];
  /** Its id, if it is held. */
  promotion: string | null;
  /** Of a document, the lines and fields at fault. */
  parts: string[];
  /** What a memory tool should answer. */
  forModel: string;
}

export type OnVerdict = (verdict: Verdict) => unknown;

export interface Ruling extends Partial<Pick<Verdict, "reasons" | "promotion" | "parts">> {
  verdict: Verdict["outcome"];
}

export function verdictOf(store: string, { address, record_id }: Where, ruling: Ruling): Verdict {
  const { verdict: outcome, reasons = [], promotion = null, parts = [] } = ruling;
  const forModel = [FOR_MODEL[outcome], ...(outcome === "block" ? reasons : [])].join(" ");
  return { outcome, store, address, recordId: record_id, reasons, promotion, parts, forModel };
}
