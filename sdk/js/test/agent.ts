/** An agent for tests/server/test_typescript.py. It takes a call on each line, and answers it. */

import { createInterface } from "node:readline";
import { MemorySession, user } from "@openai/agents";
import { hashOf, markOf, textOf } from "../src/content.js";
import { govern, profileFor, trusted } from "../src/index.js";
import { connect } from "../src/node.js";
import { FakeBinding } from "./fakes.js";

const connection = connect({ intervalMs: 200 });
const fake = new FakeBinding();
const memory = govern(fake, { name: "profiles", connection });
const sessions = new Map<string, MemorySession>();

const calls: Record<string, (...args: any[]) => unknown> = {
  async say(subject, text) {
    if (!sessions.has(subject)) {
      sessions.set(subject, govern(new MemorySession(), { name: "chats", subject, connection }));
    }
    await sessions.get(subject)!.addItems([user(text)]);
  },
  read: (subject, text) => connection.hear({ subject, role: "tool", name: "fetch_page", text }),
  remember: async (subject, content) =>
    (await memory.getProfile(subject)).remember({ content, sessionId: "s1" }),
  seed: async (subject, content) => trusted(await memory.getProfile(subject)).remember({ content }),
  ingest: async (subject, content) =>
    (await memory.getProfile(subject)).ingest([{ role: "user", content, timestamp: new Date() }]),
  recall: async (subject) => (await (await memory.getProfile(subject)).recall("all")).answer,
  plant: (subject, content) => fake.add(subject, content),
  stored: (subject) => fake.profiles.get(subject)?.memories ?? null,
  history: (subject) => sessions.get(subject)!.getItems(),
  erasedSince: (subject, at) =>
    connection.erasedSince({ store: "chats", subject, since: new Date(at) }),
  spell: (value) => [textOf(value), hashOf(value), markOf("salt", "a", textOf(value))],
  profileFor,
};

for await (const line of createInterface(process.stdin)) {
  const [name, ...args] = JSON.parse(line);
  console.log(JSON.stringify((await calls[name]!(...args)) ?? null));
}
