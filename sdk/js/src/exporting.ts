/** Delivers the SDK's spans. A stock exporter samples and drops; a ledger cannot afford either. */

import { bytesOf, markOf } from "./content.js";
import { requestOf, type Span } from "./reporting.js";
import { Rejected, type Server } from "./server.js";
import type { Shelf } from "./spool.js";

const BATCH = 128;
const MAX_BATCH_BYTES = 8 * 2 ** 20;

export class Exporter {
  readonly #ended = new Set<Span>();

  constructor(
    private readonly server: Server,
    private readonly spooled: Shelf<string>,
    private readonly service: string,
    private readonly warn: (message: string) => void,
  ) {}

  add(span: Span): void {
    this.#ended.add(span);
  }

  /**
   * Sends every span that has ended. If the server is unavailable, spools them and throws.
   *
   * A span stays until it is safe, for a Worker can be stopped midway. Sending twice is harmless.
   */
  async send(): Promise<void> {
    const batches = this.#batches([...this.#ended]);
    try {
      for await (const [key, request] of this.spooled.entries()) {
        await this.#export(request);
        await this.spooled.delete(key);
      }
      for (; batches[0]; batches.shift()) {
        await this.#export(batches[0].request);
        batches[0].spans.forEach((span) => this.#ended.delete(span));
      }
    } catch (error) {
      for (const { request, spans } of batches) {
        await this.spooled.put(`${spans[0]!.startTimeUnixNano}-${markOf("", request)}`, request);
        spans.forEach((span) => this.#ended.delete(span));
      }
      throw error;
    }
  }

  /** Halved until small, so that one huge span cannot get the others refused. */
  #batches(spans: Span[]): { request: string; spans: Span[] }[] {
    if (!spans.length) return [];
    const half = Math.floor(spans.length / 2);
    if (spans.length <= BATCH) {
      const request = requestOf(this.service, spans);
      if (!half || bytesOf(request).length <= MAX_BATCH_BYTES) return [{ request, spans }];
    }
    return [...this.#batches(spans.slice(0, half)), ...this.#batches(spans.slice(half))];
  }

  async #export(request: string): Promise<void> {
    try {
      await this.server.post("/v1/traces", request);
    } catch (error) {
      if (!(error instanceof Rejected)) throw error;
      this.warn(`memoryadmin refused a batch of spans: ${error.message}`);
    }
  }
}
