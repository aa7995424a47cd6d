import type { Models } from "./models.js";

/** The daemon will not do that. The message says what to do instead. */
export class Refused extends Error {
  override name = "Refused";
  readonly code: Models["ProblemCode"];

  constructor(problem: Models["Problem"]) {
    super(problem.detail);
    this.code = problem.code;
  }
}

/** The daemon cannot be reached, or cannot use its ledger. The same request may work later. */
export class Away extends Error {
  override name = "Away";
}

/** Somebody stopped the task, or its time ran out. */
export class Cancelled extends Error {
  override name = "Cancelled";
}

/** A question closed with no answer. */
export class Unanswered extends Error {
  override name = "Unanswered";

  constructor(readonly question: Models["Question"]) {
    super(`nobody answered the question: ${question.error ?? question.reason ?? question.status}`);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
