/** What only Node has: a disk, a timer and an environment. */

import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { Connection, type ConnectionOptions } from "./connection.js";
import { randomHex } from "./content.js";
import type { Spool } from "./spool.js";

/** A file for each entry, which only its owner can read. Several processes may share it. */
export class FileSpool implements Spool {
  constructor(private readonly directory: string) {}

  get(key: string) {
    return readFile(join(this.#folderOf(key), key), "utf8").catch(ifMissing(undefined));
  }

  async put(key: string, body: string) {
    const folder = this.#folderOf(key);
    const draft = join(folder, `.${randomHex(8)}`); // so that no reader sees half of it
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(draft, body, { mode: 0o600, flush: true });
    await rename(draft, join(folder, key));
  }

  delete(key: string) {
    return rm(join(this.#folderOf(key), key), { force: true });
  }

  async keys(prefix: string) {
    const names = await readdir(this.#folderOf(prefix)).catch(ifMissing([]));
    return names.filter((name) => name.startsWith(prefix));
  }

  /** One for each shelf, so that looking for waiting writes does not list every session. */
  #folderOf(key: string): string {
    return join(this.directory, key.split("-")[0]!);
  }
}

export interface NodeOptions extends Partial<ConnectionOptions> {
  /** The pause between rounds of `attend`. */
  intervalMs?: number;
}

/** A connection that attends by itself, keeps no process alive, and closes as the process ends. */
export function connect({ intervalMs = 1000, ...options }: NodeOptions = {}): Connection {
  const { env } = process;
  const { url = env.MEMORYADMIN_URL, key = env.MEMORYADMIN_KEY } = options;
  if (!url || !key) {
    throw new Error("Set MEMORYADMIN_URL and MEMORYADMIN_KEY. `memoryadmin serve` prints both.");
  }
  const state = env.XDG_STATE_HOME || join(homedir(), ".local", "state");
  const defaults = {
    service: env.OTEL_SERVICE_NAME,
    whenAway: (env.MEMORYADMIN_WHEN_AWAY || "wait") as ConnectionOptions["whenAway"],
    spool: new FileSpool(join(env.MEMORYADMIN_SPOOL || join(state, "memoryadmin-sdk"), "js")),
  };
  return new AttendingConnection({ ...defaults, ...options, url, key }, intervalMs);
}

class AttendingConnection extends Connection {
  #timer: NodeJS.Timeout | undefined;
  #round: Promise<unknown> = Promise.resolve();
  readonly #onExit = () => void this.close();

  constructor(options: ConnectionOptions, intervalMs: number) {
    super(options);
    this.#timer = setTimeout(() => {
      this.#round = this.attend().then(() => this.#timer?.refresh());
    }, intervalMs).unref();
    process.once("beforeExit", this.#onExit);
  }

  override async close(): Promise<void> {
    process.off("beforeExit", this.#onExit);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await this.#round; // or it could announce a copy that has just been retired
    await super.close();
  }
}

function ifMissing<T>(fallback: T) {
  return (error: NodeJS.ErrnoException): T => {
    if (error.code !== "ENOENT") throw error;
    return fallback;
  };
}
