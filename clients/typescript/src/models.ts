/** The HTTP API's JSON. The build generates `openapi.ts` from the daemon's own description. */
import type { components } from "./openapi.js";

/** Every model of the API, by its name in `/openapi.json`. */
export type Models = components["schemas"];

export type Button = Models["Button"];
export type ChatAnswer = Models["ChatAnswer"];
export type InboxEvent = Models["Event"];
export type Outgoing = Models["Outgoing"];
export type Role = NonNullable<Models["ChatCommand"]["role"]>;
export type Settlement = Models["Settlement"];
export type TaskRecord = Models["Task"];

/** What can be said of a task besides its title. It is plain JSON, so it can travel through a queue. */
export type TaskOptions = Partial<Models["NewTask"]>;
