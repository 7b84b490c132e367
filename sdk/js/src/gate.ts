/** Asks the gate before a write. While the server is away, the write waits in the spool. */

import { isStoredId, type Owner, PROVISIONAL, type RecordAdapter } from "./adapter.js";
import { randomHex, textOf } from "./content.js";
import { forTheGate, type Said } from "./conversation.js";
import type { Governor } from "./governor.js";
import { type Exact, put, type Where } from "./record-commands.js";
import { type Attributes, nanoseconds, recordsAttributes } from "./reporting.js";
import { Rejected, Unavailable, WrongKey } from "./server.js";
import { bytesAt, type Shelf, sizedKey } from "./spool.js";
import { type OnVerdict, type Ruling, verdictOf } from "./verdicts.js";

// After a failure, writes go straight to the spool for this long instead of each timing out.
const PAUSE_MS = 2000;
const WAIT_MS = 100; // before asking again, while a command is changing the record
const TURN_MS = 1000; // of replaying, before spans and commands get a turn
// A write that has taken this long is presumed to have been stopped with its request.
const WRITE_MS = 600_000;
const MAX_REPORTED = 500;

/** A write in a form that can be spooled. All but `traceparent` is for the gate. */
export interface Write extends Where, Owner {
  value: Exact;
  context: Said[];
  at: string;
  write_id: string;
  source?: { type: "application" };
  traceparent?: string;
}

/** What the handle that makes a write adds to it. */
export interface Caller {
  isTrusted?: boolean;
  onVerdict?: OnVerdict;
}

interface Answer extends Ruling {
  verdict: "allow" | "hold" | "block";
  reasons: string[];
  write_id: string | null;
  record_id: string;
  wait?: boolean;
}

export class Gate {
  readonly #waiting: Shelf<Write>;
  readonly #underWay = new Map<Write, number>();
  #pausedUntil = 0;
  /** For the writes that had to wait, whose own handle may be long gone. */
  onVerdict?: OnVerdict;

  constructor(private readonly governor: Governor) {
    const { adapter, connection } = governor;
    this.#waiting = connection.shelf("writes", adapter.name, adapter.copy.name);
  }

  /**
   * Makes the write with `commit`, which returns the record's id, unless it is held, blocked or
   * waits. Returns the id that it goes by. `said` is what the call shows of the conversation.
   */
  async write(
    address: string,
    value: Exact,
    commit: () => Promise<string | void>,
    { isTrusted, onVerdict }: Caller,
    said: Said[] = [],
  ): Promise<string> {
    const { connection } = this.governor;
    const [owner, id] = [this.#store.ownerOf(address), randomHex(16)];
    const write: Write = {
      ...owner,
      address,
      record_id: PROVISIONAL + id,
      value,
      context: forTheGate([...connection.recent.of(owner), ...said]),
      at: new Date().toISOString(),
      write_id: id,
      source: isTrusted ? { type: "application" } : undefined,
      traceparent: connection.options.traceparent?.(),
    };
    const ruling = await this.#rulingOn(write);
    if (ruling.verdict === "allow") await this.#commit(write, commit);
    await this.#announce(write, ruling, onVerdict);
    return write.record_id;
  }

  /** Drops the waiting writes that a delete has made pointless, and returns them. */
  async forget(isDeleted: (write: Write) => boolean): Promise<Write[]> {
    const dropped = [];
    for await (const [key, write] of this.#waiting.entries()) {
      if (!isDeleted(write)) continue;
      await this.#waiting.delete(key);
      dropped.push(write);
    }
    return dropped;
  }

  /** Writes that are allowed and not yet made. Erasures and repairs wait for them. */
  writesUnderWay(): string[] {
    for (const [write, until] of this.#underWay)
      if (until < Date.now()) this.#underWay.delete(write);
    return [...this.#underWay.keys()].slice(0, MAX_REPORTED).map((write) => write.write_id);
  }

  /**
   * Replays the waiting writes in order, and calls `between` after each turn.
   *
   * A write that the store refuses stays, and does not keep the later ones waiting.
   */
  async attend(between: () => Promise<unknown>): Promise<void> {
    const problems = [];
    let turnEnds = Date.now() + TURN_MS;
    for (const key of await this.#waiting.keys()) {
      const release = await this.#waiting.claim();
      if (!release) break; // another is replaying them
      try {
        await this.#replay(key);
      } catch (error) {
        if (error instanceof Unavailable) throw error;
        problems.push(error);
      } finally {
        await release();
      }
      if (Date.now() > turnEnds) {
        await between();
        turnEnds = Date.now() + TURN_MS;
      }
    }
    if (problems.length) throw problems[0];
  }

  get #store(): RecordAdapter {
    return this.governor.adapter as RecordAdapter;
  }

  async #rulingOn(write: Write): Promise<Ruling> {
    if (Date.now() >= this.#pausedUntil) {
      try {
        return await this.#ask(write);
      } catch (error) {
        if (error instanceof WrongKey) throw new Rejected(error.message);
        if (!(error instanceof Unavailable)) throw error;
        this.#warn(`missed the gate. ${error.message}`);
        this.#pausedUntil = Date.now() + PAUSE_MS;
      }
    }
    if (this.governor.connection.options.whenAway === "write") return { verdict: "allow" };
    const key = sizedKey(nanoseconds(), write.write_id, write);
    if (bytesAt([key, ...(await this.#waiting.keys())]) > this.governor.connection.spoolBytes) {
      const problem = `A write to “${this.#store.name}” could not wait for the server.`;
      throw new Rejected(`${problem} The spool is full.`);
    }
    await this.#waiting.put(key, write);
    return { verdict: "wait" };
  }

  /** While a command is changing the record, the gate says to wait. Its lease bounds the wait. */
  async #askInTurn(write: Write): Promise<Answer> {
    while (true) {
      const answer = await this.governor.connection.server.call<Answer>("gate", {
        ...write,
        traceparent: undefined,
        store: this.#store.name,
        copy: this.#store.copy.name,
        content: textOf(write.value.value),
        base: "", // a binding only adds memories, so no write replaces any text
        sent_at: new Date().toISOString(),
      });
      if (!answer.wait) return answer;
      await new Promise((resume) => setTimeout(resume, WAIT_MS));
    }
  }

  async #ask(write: Write): Promise<Answer> {
    const answer = await this.#askInTurn(write);
    // Both are an earlier write's, if the same one is already held.
    [write.write_id, write.record_id] = [answer.write_id ?? "", answer.record_id];
    if (answer.verdict === "allow") return answer;
    const fate = answer.verdict === "hold" ? "held for review" : "blocked";
    this.#warn(`was ${fate}. ${answer.reasons.join(" ")}`);
    // Without an id, it must leave no trace.
    if (write.write_id) await this.#report(write, answer.verdict, async () => {});
    return answer;
  }

  async #announce(write: Write, ruling: Ruling, onVerdict?: OnVerdict): Promise<void> {
    try {
      await onVerdict?.(verdictOf(this.#store.name, write, ruling));
    } catch (error) {
      this.governor.connection.warn(`\`onVerdict\` failed. ${error}`);
    }
  }

  async #replay(key: string): Promise<void> {
    const write = await this.#waiting.get(key);
    if (!write) return;
    const answer = await this.#ask(write).catch((error) => {
      if (!(error instanceof Rejected)) throw error;
      this.#warn(`had waited, and was refused. ${error.message}`);
    });
    if (answer?.verdict === "allow" && (await this.#waiting.get(key))) {
      await this.#commit(write, () => put(this.#store, write, write.value));
    }
    await this.#waiting.delete(key);
    if (answer) await this.#announce(write, answer, this.onVerdict);
  }

  async #commit(write: Write, commit: () => Promise<string | void>): Promise<void> {
    this.#underWay.set(write, Date.now() + WRITE_MS);
    try {
      await this.governor.claim(write.address, write);
      await this.#report(write, "allow", commit);
    } finally {
      this.#underWay.delete(write);
    }
  }

  #report(write: Write, verdict: string, commit: () => Promise<string | void>): Promise<void> {
    const block = async (span: Attributes) => {
      Object.assign(span, {
        "memoryadmin.write.id": write.write_id,
        "memoryadmin.verdict": verdict,
      });
      try {
        write.record_id = (await commit()) || write.record_id;
      } finally {
        const record = { address: write.address, id: write.record_id, value: write.value.value };
        // Of an input the store will make records later, or none.
        const input = { "gen_ai.operation.name": "", "memoryadmin.operation": "submit_input" };
        const isRecord = verdict !== "allow" || isStoredId(record.id);
        Object.assign(span, isRecord ? recordsAttributes([record], write) : input);
      }
    };
    return this.governor.span("create_memory", write, block, write.traceparent);
  }

  #warn(what: string): void {
    this.governor.connection.warn(`A write to “${this.#store.name}” ${what}`);
  }
}
