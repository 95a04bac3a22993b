export { MemcroftMemory } from "./memory.ts";
export type { MemoryOptions, Stage } from "./session.ts";
export type { MemoryToolName } from "./tools.ts";
