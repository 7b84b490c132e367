/** Spans in the OpenTelemetry GenAI memory convention, as OTLP's JSON has them. */

import type { Entry, Owner } from "./adapter.js";
import { jsonOf, randomHex, textOf } from "./content.js";

export type Attributes = Record<string, string | number | undefined>;
export type Span = ReturnType<typeof spanOf>;

const INTERNAL = 1;
const [UNSET, ERROR] = [0, 2];

let latest = 0n;

/** It never repeats, since the ledger orders by time, and a Worker's clock stands between calls. */
export function nanoseconds(): bigint {
  const now = BigInt(Date.now()) * 1_000_000n;
  return (latest = now > latest ? now : latest + 1000n);
}

export function spanOf(name: string, start: bigint, attributes: Attributes, traceparent = "") {
  const [, traceId, parentSpanId] = /^\w\w-([\da-f]{32})-([\da-f]{16})-/.exec(traceparent) ?? [];
  return {
    traceId: traceId ?? randomHex(16),
    spanId: randomHex(8),
    parentSpanId,
    name,
    kind: INTERNAL,
    startTimeUnixNano: String(start),
    endTimeUnixNano: String(nanoseconds()),
    attributes: pairsOf(attributes),
    status: { code: attributes["error.type"] ? ERROR : UNSET },
  };
}

export function requestOf(service: string, spans: Span[]): string {
  const resource = { attributes: pairsOf({ "service.name": service }) };
  const scopeSpans = [{ scope: { name: "memoryadmin_sdk" }, spans }];
  return jsonOf({ resourceSpans: [{ resource, scopeSpans }] });
}

export function recordsAttributes(entries: Entry[], { subject, scope }: Owner): Attributes {
  const records = entries.map(({ address, id, value, score }) => ({
    id,
    content: value == null ? null : textOf(value),
    metadata: { address, subject, scope },
    score,
  }));
  return { "gen_ai.memory.records": jsonOf(records), "gen_ai.memory.record.count": records.length };
}

function pairsOf(attributes: Attributes) {
  return Object.entries(attributes)
    .filter(([, value]) => value !== undefined && value !== "")
    .map(([key, value]) => ({
      key,
      value: typeof value === "number" ? { intValue: value } : { stringValue: value },
    }));
}
