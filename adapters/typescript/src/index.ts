export type * from "./api.ts";
export { Memcroft, Space } from "./client.ts";
export type { CallOptions, ConnectionOptions } from "./connection.ts";
export { type ErrorCode, MemcroftError } from "./errors.ts";
export type { AnyMessage } from "./messages.ts";
