// Generated from docs/openapi.json by `make openapi`. Do not edit.
export const API_LEVEL = 2;
export const BATCH = 100;
export const PAGE = 1000;
export const PAGE_BYTES = 3145728;
export const KEYED: readonly string[] = ["persist", "set-profile", "propose-profile", "remember", "update", "erase", "archive", "remove-messages"];
export const DATED: readonly string[] = ["persist", "set-profile", "propose-profile", "remember", "archive", "remove-messages"];
export interface Operations {
  "persist": { request: PersistRequest; reply: Persisted };
  "recall": { request: RecallRequest; reply: Recalled };
  "briefing": { request: BriefingRequest; reply: Recalled };
  "profile": { request: ProfileRequest; reply: Recalled };
  "set-profile": { request: SetProfileRequest; reply: Written };
  "propose-profile": { request: ProposeRequest; reply: MemoryReply };
  "remember": { request: RememberRequest; reply: RememberReply };
  "get": { request: GetRequest; reply: MemoryReply };
  "update": { request: UpdateRequest; reply: MemoryReply };
  "touch": { request: TouchRequest; reply: CountReply };
  "versions": { request: MemoryRequest; reply: VersionsReply };
  "list": { request: ListRequest; reply: MemoryPage };
  "count": { request: CountRequest; reply: CountReply };
  "scopes": { request: ScopesRequest; reply: ScopesReply };
  "forget": { request: ForgetRequest; reply: CountReply };
  "preview-forget": { request: PreviewForgetRequest; reply: ForgetPreview };
  "redact": { request: RedactRequest; reply: Redacted };
  "preview-retention": { request: RetentionRequest; reply: RetentionReport };
  "apply-retention": { request: RetentionRequest; reply: RetentionReport };
  "merge": { request: MergeRequest; reply: Merged };
  "erase": { request: Keyed; reply: CountReply };
  "history": { request: HistoryRequest; reply: Transcript };
  "sessions": { request: SessionsRequest; reply: SessionsReply };
  "archive": { request: ArchiveRequest; reply: Session };
  "remove-messages": { request: RemoveMessagesRequest; reply: Session };
  "info": { request: InfoRequest; reply: StoreInfo };
}
/** A tool's call and its result, cut short and masked. */ export interface Action {
  tool: string; arguments: string; result: string | null;
  /** `failed` if the result was marked as an error, and `unknown` if none was recorded. */ outcome: "succeeded" | "failed" | "unknown";
}
export interface ArchiveRequest {
  /** When the write was first made; by default, now. Keep it the same on every retry: if what it writes to has been erased or forgotten since, nothing is stored. */ made_at?: string | null | undefined;
  /** When this try was sent, by the clock of `made_at`, which then need not be right. */ sent_at?: string | null | undefined;
  space: string;
  /** Names this call: sent twice, it is applied once. */ key?: string | null | undefined;
  session?: string | undefined; if_version?: number | null | undefined;
  /** The last message to archive; by default, all. */ through?: number | null | undefined;
}
export interface BriefingRequest {
  space: string;
  /** The conversation, ending in the user's new message. None of it is stored. */ messages: Array<NewMessage>;
  /** Its turns that are in `messages` are not recalled. */ session?: string | undefined;
  limit?: number | undefined;
  /** The most characters that the context may have. */ budget?: number | undefined;
  scope?: string | null | undefined; kinds?: Array<"turn" | "note" | "fact" | "action" | "summary"> | null | undefined; since?: string | null | undefined; also?: Array<string> | null | undefined; min_similarity?: number | null | undefined; window?: string | null | undefined; window_start?: number | null | undefined; viewer?: string | null | undefined; include_private?: boolean | undefined;
}
/** With a cursor, the count is partial: send the request again with it, and add. */ export interface CountReply {
  count: number; cursor: string | null;
}
export interface CountRequest {
  space: string; ids?: Array<string> | null | undefined;
  /** This scope and all under it. */ scope?: string | null | undefined;
  /** Any one of these. */ categories?: Array<string> | null | undefined;
  /** Every one of these pairs. */ metadata?: Record<string, unknown> | null | undefined;
  kinds?: Array<"turn" | "note" | "fact" | "action" | "summary"> | null | undefined; session?: string | null | undefined; surface?: string | null | undefined; owner?: string | null | undefined;
  /** Said at or after this time. */ since?: string | null | undefined;
  /** Said before this time. */ until?: string | null | undefined;
  /** What had been said, and was current, at this time. A date means its start, in UTC. */ as_of?: string | null | undefined;
  include_superseded?: boolean | undefined; cursor?: string | null | undefined;
}
/** What a forget would do. Each list is oldest first. */ export interface ForgetPreview {
  /** The matches, which would go. */ memories: Array<Memory>;
  /** Further facts, which would go with them. */ dependent_facts: Array<Memory>;
  /** The assistant's replies to them, which would leave recall. Their messages stay unless they are named too. */ replies: Array<Memory>;
  /** Messages that are no memories, such as tool calls and results, which would go too. For a topic, they go if the replies are named. */ messages: Array<PreviewedMessage>;
  /** Superseded notes and facts that would be current again. */ current_again: Array<Memory>;
  /** False when there may be more; see `warnings`. */ complete: boolean;
  warnings: Array<string>;
}
export interface ForgetRequest {
  space: string;
  /** For a change that a person has confirmed: the version of each memory that they saw, by its id. It stops with a conflict before it deletes or supersedes any other, bar a summary. */ if_shown?: Record<string, unknown> | null | undefined;
  ids?: Array<string> | null | undefined;
  /** This scope and all under it. */ scope?: string | null | undefined;
  /** Any one of these. */ categories?: Array<string> | null | undefined;
  /** Every one of these pairs. */ metadata?: Record<string, unknown> | null | undefined;
  kinds?: Array<"turn" | "note" | "fact" | "action" | "summary"> | null | undefined; session?: string | null | undefined; surface?: string | null | undefined; owner?: string | null | undefined;
  /** Said at or after this time. */ since?: string | null | undefined;
  /** Said before this time. */ until?: string | null | undefined;
  cursor?: string | null | undefined;
}
export interface GetRequest {
  space: string; id: string;
  /** Also read the caller's own vector and the last touch. */ detailed?: boolean | undefined;
}
export interface HistoryRequest {
  space: string; session?: string | undefined;
  /** Leave out the archived messages. */ active?: boolean | undefined;
  /** Start after this message number. */ after?: number | undefined;
  /** Mask the secrets, for showing the messages on a screen. */ masked?: boolean | undefined;
  /** For a screen: give `content` as parts of the types text, reasoning, attachment, tool_call and tool_result, each with a `text`, and leave out payloads and media. */ readable?: boolean | undefined;
  /** Start this many messages before the end. */ last?: number | null | undefined;
  limit?: number | undefined; cursor?: string | null | undefined;
}
/** A recalled memory. Parts: meaning: Its cosine to the query. words: Its BM25 score among the candidates. identifier: It holds an identifier of the query, such as an order number, which puts it first. session: The best match in its session. neighbours: The turns around it hold words of the query that it lacks. reply: It follows a turn that asks what the query asks. requested: The user's request that led to this action matches. echoed: The reply to it matches better than it does. speaker: The query names its speaker. date: It falls in a period that the query names. summary: It is a summary from that period, and the query names only a time. when: It mentions a time, and the query asks when. substance: Its length, up to 25 words. telling: It tells of its speaker's own life. standalone: Its own match again, since only turns have neighbours. assistant: The assistant said it, and the query is about the user. outdated: Part of it has been superseded. importance: Its importance, in proportion to the match. recency: Newer wins a near tie. reranker: The reranker's score, which counts half. placed: It was lowered to fit its place, such as beside a correction. */ export interface Hit {
  memory: Memory;
  /** The space that holds it. */ space: string | null;
  /** Orders the hits of one recall. Not comparable between recalls. */ score: number;
  /** The cosine to the query, when both have a vector. */ similarity: number | null;
  /** The parts above, which sum to the score. */ explanation: Record<string, number>;
  /** The memory as one line that is safe to put in a prompt. */ line: string;
  /** The text of `line`, without its label and its tag. */ excerpt: string;
  /** The ids of later hits that are shown with it. They may or may not change it. */ updated_by: Array<string>;
}
export interface InfoRequest {
}
export interface Keyed {
  space: string;
  /** Names this call: sent twice, it is applied once. */ key?: string | null | undefined;
  /** The space's, from a list of its sessions. */ if_version?: number | null | undefined;
}
/** One memory as a prompt shows it. */ export interface Line {
  /** The memory's id. */ id: string;
  /** The memory's version. */ version: number;
  /** Its day, its speaker, and what else the model is told of it. */ label: Array<string>;
  /** The memory's text, masked, on one line, and cut to fit. */ text: string;
  /** If `text` was cut: where it starts and ends in the uncut line's. */ span: [number, number] | null;
  space: string | null; session: string | null;
  /** The ids of the earlier hits of its space that it is shown with. */ follows: Array<string>;
  /** Other days on which the same was said. */ other_days: Array<string>;
}
export interface ListRequest {
  space: string; ids?: Array<string> | null | undefined;
  /** This scope and all under it. */ scope?: string | null | undefined;
  /** Any one of these. */ categories?: Array<string> | null | undefined;
  /** Every one of these pairs. */ metadata?: Record<string, unknown> | null | undefined;
  kinds?: Array<"turn" | "note" | "fact" | "action" | "summary"> | null | undefined; session?: string | null | undefined; surface?: string | null | undefined; owner?: string | null | undefined;
  /** Said at or after this time. */ since?: string | null | undefined;
  /** Said before this time. */ until?: string | null | undefined;
  /** What had been said, and was current, at this time. A date means its start, in UTC. */ as_of?: string | null | undefined;
  include_superseded?: boolean | undefined; cursor?: string | null | undefined;
  /** Only the values of the profile's fields. */ profile?: boolean | undefined;
  oldest_first?: boolean | undefined; limit?: number | undefined;
}
/** A turn, a note, a fact, an action or a summary. */ export interface Memory {
  id: string; kind: "turn" | "note" | "fact" | "action" | "summary"; text: string; scope: string; at: string; source: Source;
  /** For `if_version`. It rises with each edit, and when an id is reused. */ version: number;
  updated_at: string; categories: Array<string>; metadata: Record<string, unknown>;
  /** A note's or a fact's opaque bytes. */ payload: string | null;
  importance: number; owner: string | null; private: boolean; expires_at: string | null;
  /** The last touch. Current only from a detailed `get`. */ read_at: string | null;
  /** The ids of the facts that cite it. */ facts: Array<string>;
  /** The words that a fact rests on, masked. */ quote: string | null;
  /** The profile's field that it is a value of. */ field: string | null;
  /** Who gave the field that value. */ set_by: "application" | "user" | "agent" | "extractor" | null;
  action: Action | null;
  /** A turn whose words are no longer as they were said. */ edited: boolean;
  /** It was saved to be shown with its secrets. */ show_secrets: boolean;
  /** A fact that cites it has been superseded, perhaps by a model's mistake. */ outdated: boolean;
  supersedes: Array<string>; superseded_by: string | null; superseded_at: string | null;
  /** The caller's own, from a detailed `get`. */ vector: string | Array<number> | null;
  /** The text less what is hidden, if anything is: its secrets, and in a hit, words that the application has superseded. */ masked_text: string | null;
  /** The metadata with its secrets masked, if it has any that the store hides. */ masked_metadata: Record<string, unknown> | null;
  /** In the reply to a write: the kinds of secret that were replaced. */ redacted: Array<string>;
}
/** A page may be short, or empty, and still have a cursor. */ export interface MemoryPage {
  memories: Array<Memory>; cursor: string | null;
}
export interface MemoryReply {
  memory: Memory | null; warnings: Array<string>;
}
export interface MemoryRequest {
  space: string; id: string;
}
export interface MergeRequest {
  space: string;
  /** The space to move into `space`. It is erased at the end. */ source: string;
  cursor?: string | null | undefined;
}
/** What a merge moved. With a cursor it is partial: send the request again with it. */ export interface Merged {
  messages: number; memories: number;
  /** New names by old ones. */ renamed_sessions: Record<string, string>;
  /** New ids by old ones. */ renamed_ids: Record<string, string>;
  cursor: string | null;
}
/** A message of a transcript. */ export interface Message {
  seq: number; role: "user" | "assistant" | "system" | "developer" | "tool" | "function"; content: string | Array<Record<string, unknown>> | null; at: string; surface: string; name: string | null; tool_calls: Array<Record<string, unknown>> | null; tool_call_id: string | null; metadata: Record<string, unknown>; payload: string | null;
  /** The model SDK's other members. */ extra: Record<string, unknown>;
  archived: boolean;
  /** Its words were changed by an update of its turn. */ edited: boolean;
  /** The id of the memory made from it. */ turn: string | null;
  expires_at: string | null;
}
/** A chat message in the form of OpenAI, Anthropic or Bedrock Converse, with what Memcroft adds. An item of OpenAI's Responses API that has no role, such as a `function_call`, does as well. */ export interface NewMessage {
  role: "user" | "assistant" | "system" | "developer" | "tool" | "function"; content?: string | Array<Record<string, unknown>> | null | undefined;
  /** Who spoke. */ name?: string | null | undefined;
  tool_calls?: Array<Record<string, unknown>> | null | undefined; tool_call_id?: string | null | undefined;
  /** Names this event in its session: sent twice, it is kept once. */ key?: string | null | undefined;
  /** When it was said; now by default. Its offset, or else UTC, gives the speaker's day. */ at?: string | null | undefined;
  /** When its write was first made, in place of the call's `made_at`. */ made_at?: string | null | undefined;
  metadata?: Record<string, unknown> | undefined;
  /** Opaque bytes, which come back exactly. */ payload?: string | null | undefined;
  /** False keeps a user's or an assistant's message without making it recallable. No other role's message can be recalled. */ index?: boolean | null | undefined;
  /** Text to make recallable in place of the content. */ index_text?: string | null | undefined;
  /** Which of its tool calls become actions, in place of the call's `actions`. */ actions?: boolean | Array<string> | null | undefined;
  /** A model SDK's other members, such as `reasoning_content`: kept, but not recallable. Members that a message has beside these fields are moved here. */ extra?: Record<string, unknown> | undefined;
  [member: string]: unknown;
}
/** Something to remember on purpose. With `sources` it is a fact, and goes when they go. */ export interface NewNote {
  text: string;
  /** Saving an id again replaces the memory. */ id?: string | null | undefined;
  /** Names this event: sent twice, it is applied once. */ key?: string | null | undefined;
  scope?: string | undefined; categories?: Array<string> | undefined; metadata?: Record<string, unknown> | undefined;
  /** Opaque bytes, which come back exactly. They are never searched or recalled. */ payload?: string | null | undefined;
  importance?: number | undefined;
  /** When it was said. By default now, or its newest source's time. */ at?: string | null | undefined;
  expires_at?: string | null | undefined; read_at?: string | null | undefined; owner?: string | null | undefined;
  /** Recalled only for a `viewer` who is its owner. */ private?: boolean | undefined;
  /** It is meant for prompts as it is, as a guest network's password may be. */ show_secrets?: boolean | undefined;
  /** The caller's own embedding, for recall by vector. */ vector?: string | Array<number> | null | undefined;
  sources?: Array<string> | undefined;
  /** The words of one of the sources that it rests on. */ quote?: string | null | undefined;
  /** The id of a note or fact that this one outdates. */ supersedes?: string | null | undefined;
}
export interface PersistRequest {
  /** When the write was first made; by default, now. Keep it the same on every retry: if what it writes to has been erased or forgotten since, nothing is stored. */ made_at?: string | null | undefined;
  /** When this try was sent, by the clock of `made_at`, which then need not be right. */ sent_at?: string | null | undefined;
  space: string;
  /** Names this call: sent twice, it is applied once. */ key?: string | null | undefined;
  surface?: string | undefined;
  /** Keep the keys until the space is erased, and no longer, instead of for 30 days. */ lasting_keys?: boolean | undefined;
  messages: Array<NewMessage>; session?: string | undefined; scope?: string | undefined;
  /** `new_window` first archives the earlier messages; `replace` forgets them. */ mode?: "append" | "new_window" | "replace" | undefined;
  if_version?: number | null | undefined;
  /** False keeps the fact extractor away from these messages. */ extract?: boolean | undefined;
  /** Which tools' calls become actions: all, none, or those with these names. */ actions?: boolean | Array<string> | undefined;
  expires_at?: string | null | undefined;
  /** From the last reply, when one list of messages takes several requests. */ continuation?: string | null | undefined;
  /** More of the list follows. A replacement takes effect with its last request. */ more?: boolean | undefined;
}
export interface Persisted {
  session: Session; receipts: Array<Receipt>;
  /** The kinds of secret that were replaced. */ redacted: Array<string>;
  warnings: Array<string>;
  /** Over HTTP, send it with the rest of a long list. The clients do so. */ continuation: string | null;
}
export interface PreviewForgetRequest {
  space: string; ids?: Array<string> | null | undefined;
  /** This scope and all under it. */ scope?: string | null | undefined;
  /** Any one of these. */ categories?: Array<string> | null | undefined;
  /** Every one of these pairs. */ metadata?: Record<string, unknown> | null | undefined;
  kinds?: Array<"turn" | "note" | "fact" | "action" | "summary"> | null | undefined; session?: string | null | undefined; surface?: string | null | undefined; owner?: string | null | undefined;
  /** Said at or after this time. */ since?: string | null | undefined;
  /** Said before this time. */ until?: string | null | undefined;
  /** A topic. Filters narrow the search for it. */ about?: string | null | undefined;
  include_private?: boolean | undefined;
  /** Without `include_private`, include this owner's. */ viewer?: string | null | undefined;
}
/** A message that has no turn. */ export interface PreviewedMessage {
  session: string; seq: number; role: "user" | "assistant" | "system" | "developer" | "tool" | "function"; at: string;
  /** Its start, with secrets masked. */ text: string;
}
/** One field that a store's profiles can have. */ export interface ProfileField {
  name: string; description: string; type: "string" | "boolean" | "integer" | "number"; is_list: boolean;
  /** The only values that it takes. */ choices: Array<string | boolean | number> | null;
  /** Only the application can set it. */ read_only: boolean;
  /** How a user might state it. */ examples: Array<string>;
}
export interface ProfileRequest {
  space: string; ids?: Array<string> | null | undefined;
  /** This scope and all under it. */ scope?: string | null | undefined;
  /** Any one of these. */ categories?: Array<string> | null | undefined;
  /** Every one of these pairs. */ metadata?: Record<string, unknown> | null | undefined;
  kinds?: Array<"turn" | "note" | "fact" | "action" | "summary"> | null | undefined; session?: string | null | undefined; surface?: string | null | undefined; owner?: string | null | undefined;
  /** Said at or after this time. */ since?: string | null | undefined;
  /** Said before this time. */ until?: string | null | undefined;
  /** What had been said, and was current, at this time. A date means its start, in UTC. */ as_of?: string | null | undefined;
  include_superseded?: boolean | undefined; limit?: number | undefined;
  /** The most characters that the context may have. */ budget?: number | undefined;
  /** Leave out what this session's active window holds. */ window?: string | null | undefined;
  /** The window's first message, if not the active one. */ window_start?: number | null | undefined;
  /** Include the private memories of this owner. */ viewer?: string | null | undefined;
  include_private?: boolean | undefined;
  /** Whose profile, where several named people speak. */ speaker?: string | null | undefined;
}
/** One value of a profile's field. */ export interface ProfileValue {
  /** With its secrets masked, if the store hides them. */ value: string | boolean | number;
  at: string; set_by: "application" | "user" | "agent" | "extractor";
  /** The user's words, if it came from them. */ quote: string | null;
  /** Of its memory. */ id: string;
}
export interface ProposeRequest {
  /** When the write was first made; by default, now. Keep it the same on every retry: if what it writes to has been erased or forgotten since, nothing is stored. */ made_at?: string | null | undefined;
  /** When this try was sent, by the clock of `made_at`, which then need not be right. */ sent_at?: string | null | undefined;
  space: string;
  /** Names this call: sent twice, it is applied once. */ key?: string | null | undefined;
  surface?: string | undefined;
  /** Keep the keys until the space is erased, and no longer, instead of for 30 days. */ lasting_keys?: boolean | undefined;
  field: string;
  /** One value, as text whatever the field's type. */ value: string;
  /** The user's words, from a recent turn. */ quote?: string | null | undefined;
  /** If given, the quote must be in its latest turns. */ session?: string | null | undefined;
  /** The user says that this value holds no longer. */ remove?: boolean | undefined;
  scope?: string | undefined;
}
export interface RecallRequest {
  space: string; ids?: Array<string> | null | undefined;
  /** This scope and all under it. */ scope?: string | null | undefined;
  /** Any one of these. */ categories?: Array<string> | null | undefined;
  /** Every one of these pairs. */ metadata?: Record<string, unknown> | null | undefined;
  kinds?: Array<"turn" | "note" | "fact" | "action" | "summary"> | null | undefined; session?: string | null | undefined; surface?: string | null | undefined; owner?: string | null | undefined;
  /** Said at or after this time. */ since?: string | null | undefined;
  /** Said before this time. */ until?: string | null | undefined;
  /** What had been said, and was current, at this time. A date means its start, in UTC. */ as_of?: string | null | undefined;
  include_superseded?: boolean | undefined; limit?: number | undefined;
  /** The most characters that the context may have. */ budget?: number | undefined;
  /** Leave out what this session's active window holds. */ window?: string | null | undefined;
  /** The window's first message, if not the active one. */ window_start?: number | null | undefined;
  /** Include the private memories of this owner. */ viewer?: string | null | undefined;
  include_private?: boolean | undefined;
  /** Whose profile, where several named people speak. */ speaker?: string | null | undefined;
  query?: string | null | undefined;
  /** In place of `query`: rank by cosine alone. */ vector?: string | Array<number> | null | undefined;
  /** Whose embedder made `vector`: the caller's, or the store's through `embed`. */ vector_from?: "own" | "store" | undefined;
  /** Keep hits with at least this cosine, in place of the store's own judgement. */ min_similarity?: number | null | undefined;
  /** The messages before the query, oldest first, so that a follow-up finds its subject. The last 6 with a user's or an assistant's words are used. */ conversation?: Array<NewMessage> | null | undefined;
  /** When the query was asked, with the user's offset: what `yesterday` is counted from. By default now, at the offset of their latest message. */ asked_at?: string | null | undefined;
  /** Further spaces to search, with the same filters. */ also?: Array<string> | null | undefined;
  /** False gives the plain ranking: repeats are not folded, and no later remark is added. */ distinct?: boolean | undefined;
}
/** The answer to a briefing, a recall or a profile. */ export interface Recalled {
  hits: Array<Hit>;
  /** Lines for a prompt, or a sentence that says why there are none. Empty if none is needed. */ context: string;
  /** The lines of `context` as data, for `render_context`. */ sections: Array<Section>;
  /** Of a briefing or a profile: the values of each field that has any. */ fields: Record<string, Array<ProfileValue>>;
  /** False when recall could not look everywhere; see `warnings`. */ complete: boolean;
  warnings: Array<string>;
}
/** What became of one message. */ export interface Receipt {
  status: "stored" | "replayed" | "forgotten"; seq: number | null; turn: string | null;
}
export interface RedactRequest {
  space: string; text: string; replacement?: string | undefined;
  /** Count what would change, and change nothing. */ dry_run?: boolean | undefined;
  /** Begin only at this version of the space, from a list of its sessions. */ if_version?: number | null | undefined;
  cursor?: string | null | undefined;
}
/** How many things a redaction changed. With a cursor it is partial: send the request again with it. */ export interface Redacted {
  memories: number; messages: number;
  /** Payloads that were left as they are, and may still hold the text. */ unreadable: Array<Unreadable>;
  warnings: Array<string>; cursor: string | null;
}
export interface RememberReply {
  saved: Array<Saved>; warnings: Array<string>;
}
export interface RememberRequest {
  /** When the write was first made; by default, now. Keep it the same on every retry: if what it writes to has been erased or forgotten since, nothing is stored. */ made_at?: string | null | undefined;
  /** When this try was sent, by the clock of `made_at`, which then need not be right. */ sent_at?: string | null | undefined;
  space: string;
  /** For a change that a person has confirmed: the version of each memory that they saw, by its id. It stops with a conflict before it deletes or supersedes any other, bar a summary. */ if_shown?: Record<string, unknown> | null | undefined;
  /** Names this call: sent twice, it is applied once. */ key?: string | null | undefined;
  surface?: string | undefined;
  /** Keep the keys until the space is erased, and no longer, instead of for 30 days. */ lasting_keys?: boolean | undefined;
  notes: Array<NewNote>;
  /** When the store's embedder reads the text. `never` leaves only recall by vector. */ embed?: "now" | "later" | "never" | undefined;
}
export interface RemoveMessagesRequest {
  /** When the write was first made; by default, now. Keep it the same on every retry: if what it writes to has been erased or forgotten since, nothing is stored. */ made_at?: string | null | undefined;
  /** When this try was sent, by the clock of `made_at`, which then need not be right. */ sent_at?: string | null | undefined;
  space: string;
  /** Names this call: sent twice, it is applied once. */ key?: string | null | undefined;
  session?: string | undefined; if_version?: number | null | undefined; seqs: Array<number>;
  /** Leave the replies to them recallable. */ keep_replies?: boolean | undefined;
}
/** How many of each kind a retention changes. With a cursor it is partial: send it again, and add. */ export interface RetentionReport {
  /** They are past it, and go at once. */ going: Record<string, number>;
  /** They will expire, sooner than before. */ sooner: Record<string, number>;
  /** They are kept for longer than before. */ later: Record<string, number>;
  cursor: string | null;
}
export interface RetentionRequest {
  space: string; cursor?: string | null | undefined;
}
/** What became of one note. A forgotten one has no memory. */ export interface Saved {
  status: "stored" | "replayed" | "forgotten"; memory: Memory | null;
  /** It took the place of a memory with its id. */ replaced: boolean;
}
/** What one exact scope holds, its children left out. */ export interface ScopeSummary {
  scope: string; count: number; categories: Record<string, number>;
}
/** A scope appears once for each surface that wrote to it. */ export interface ScopesReply {
  scopes: Array<ScopeSummary>; cursor: string | null;
}
export interface ScopesRequest {
  space: string; scope?: string | undefined; surface?: string | null | undefined; cursor?: string | null | undefined;
}
/** A heading and the lines under it, in the order in which they are shown. */ export interface Section {
  /** What it holds: `profile`, `last_conversation`, `actions` or `recalled`. */ name: string;
  /** Empty if the budget had no room for it. */ heading: string;
  lines: Array<Line>;
}
/** A conversation. One that was never written to has version 0. */ export interface Session {
  name: string; version: number; count: number; last_seq: number; archived_through: number; surfaces: Array<string>; updated_at: string | null;
  /** When its earliest message was said. */ first_at: string | null;
  /** When its latest message was said. */ last_at: string | null;
  /** In a list of sessions: that of its latest conversation, masked. */ summary: string | null;
}
export interface SessionsReply {
  sessions: Array<Session>;
  /** The space's, which every change to it raises. */ version: number;
  cursor: string | null;
}
export interface SessionsRequest {
  space: string; limit?: number | undefined; cursor?: string | null | undefined;
}
export interface SetProfileRequest {
  /** When the write was first made; by default, now. Keep it the same on every retry: if what it writes to has been erased or forgotten since, nothing is stored. */ made_at?: string | null | undefined;
  /** When this try was sent, by the clock of `made_at`, which then need not be right. */ sent_at?: string | null | undefined;
  space: string;
  /** For a change that a person has confirmed: the version of each memory that they saw, by its id. It stops with a conflict before it deletes or supersedes any other, bar a summary. */ if_shown?: Record<string, unknown> | null | undefined;
  /** Names this call: sent twice, it is applied once. */ key?: string | null | undefined;
  surface?: string | undefined;
  /** Keep the keys until the space is erased, and no longer, instead of for 30 days. */ lasting_keys?: boolean | undefined;
  /** By name, a field's new value or list of values. Null clears it. */ fields: Record<string, unknown>;
  /** Where a field of one value gets another, keep the caller's own earlier values as its history, as a model's always are. */ keep_earlier?: boolean | undefined;
}
/** Where a memory came from. */ export interface Source {
  surface: string; session: string | null;
  /** The number of the message in its session. */ seq: number | null;
  /** That of an action's result, or of the last message that a summary covers. */ through: number | null;
  role: "user" | "assistant" | "system" | "developer" | "tool" | "function" | null; name: string | null;
  /** The ids that a fact is derived from. */ memories: Array<string>;
}
/** How the store is set up, and what the caller may do in it. */ export interface StoreInfo {
  format_version: number;
  /** While the store is being migrated to that format, how far this has got. */ migration: string | null;
  embedder: string; dimensions: number | null; own_dimensions: number; extractor: string | null; reranker: string | null; retention_days: number | null;
  /** The days for which each kind is kept, with null for ever. */ retention: Record<string, number | null>;
  index_lag_seconds: number; profile_fields: Array<ProfileField>; tenant: string;
  /** The only space that the caller may use, if it is bound to one. */ space: string | null;
  read_only: boolean;
  /** Further spaces that such a caller may read. */ also: Array<string>;
  /** Whether the caller has only an end user's rights. */ end_user: boolean;
  /** What it does with secrets: hide, redact or keep. */ secrets: string;
}
export interface TouchRequest {
  space: string; ids: Array<string>;
}
export interface Transcript {
  session: Session; messages: Array<Message>; cursor: string | null;
}
/** A payload that is neither text nor JSON: a message's, or else a memory's. */ export interface Unreadable {
  session: string | null; seq: number | null; id: string | null;
}
/** A field that is left out stays as it is. Null clears `owner`, `expires_at` and `payload`. */ export interface UpdateRequest {
  space: string;
  /** For a change that a person has confirmed: the version of each memory that they saw, by its id. It stops with a conflict before it deletes or supersedes any other, bar a summary. */ if_shown?: Record<string, unknown> | null | undefined;
  /** Names this call: sent twice, it is applied once. */ key?: string | null | undefined;
  id: string; if_version?: number | null | undefined; text?: string | null | undefined; scope?: string | null | undefined; categories?: Array<string> | null | undefined; metadata?: Record<string, unknown> | null | undefined; payload?: string | null | undefined; importance?: number | null | undefined; at?: string | null | undefined; expires_at?: string | null | undefined; read_at?: string | null | undefined; owner?: string | null | undefined; private?: boolean | null | undefined; show_secrets?: boolean | null | undefined; vector?: string | Array<number> | null | undefined;
}
export interface VersionsReply {
  memories: Array<Memory>;
}
export interface Written {
  warnings: Array<string>;
}
