export { type Account, actionOf, type Command, dataOf, type Host, neverConnected } from "./account.js";
export { type Api, route } from "./api.js";
export { Bell, type BellOptions, type StartOptions } from "./bell.js";
export { usualStateDir } from "./daemon.js";
export { Away, Cancelled, messageOf, Refused, Unanswered } from "./errors.js";
export type * from "./models.js";
export type { QuestionOptions, Task } from "./task.js";
