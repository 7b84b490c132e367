/** As much of Cloudflare's binding as is used, so that the package needs none of its types. */

export interface Memory {
  id: string;
  type: string;
  summary: string;
  content: string;
  sessionId: string | null;
  createdAt: Date;
  updatedAt: Date;
}

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
  timestamp?: Date;
}

export interface InSession {
  sessionId?: string | null;
}

export interface Profile {
  remember(memory: { content: string } & InSession): Promise<Memory>;
  ingest(messages: Iterable<Message>, options?: InSession): Promise<void>;
  get(id: string): Promise<Memory>;
  list(options?: {
    limit?: number;
    cursor?: string;
    sessionId?: string;
  }): Promise<{ memories: Omit<Memory, "content">[]; cursor?: string }>;
  recall(
    query: string,
    options?: object,
  ): Promise<{
    count: number;
    answer: string;
    candidates: { id: string; summary: string; score: number }[];
  }>;
  getSummary(options?: InSession): Promise<{ summary: string }>;
  delete(id: string): Promise<Memory>;
  deleteSession(sessionId: string): Promise<void>;
}

export interface Namespace {
  getProfile(name: string): Promise<Profile>;
  deleteProfile(name: string): Promise<void>;
}
