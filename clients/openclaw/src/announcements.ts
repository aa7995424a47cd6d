/**
 * Whether OpenClaw's own word of a result has reached the chat.
 *
 * It gives the requester a turn to announce the result. The reply goes out as that turn's, or through the message tool;
 * or OpenClaw sends the child's own text; or, if the requester is busy, the result joins the turn that is going on.
 */
import { endingOf, isOver, type Lifecycle } from "./gateway.js";
import { Recent } from "./recent.js";

export interface Expected {
  /** The id of the announcing turn is this. For a child, it has this or the child's session in it. */
  runId: string;
  childSessionKey?: string;
  requesterSessionKey?: string;
  /** Whether it is an answer if the agent chooses to say nothing. */
  maySayNothing?: boolean;
  /** The reply then stays in the session, where OpenClaw's web chat shows it. */
  hasNoChat?: boolean;
  onBegin?(): void;
  onDelivered(): void;
}

interface Watch extends Expected {
  stage: "awaited" | "in a turn" | "turn over" | "sent after the turn" | "joined another turn";
}

export class Announcements {
  readonly #watches = new Recent<Watch>();

  expect(expected: Expected): void {
    if (!this.#watches.has(expected.runId)) this.#watches.set(expected.runId, { ...expected, stage: "awaited" });
  }

  turned(turn: Lifecycle): void {
    for (const watch of this.#announcedBy(turn.runId)) {
      // A child is woken for its own children's results under an id like that of its announcement.
      if (turn.sessionKey === watch.childSessionKey) continue;
      if (turn.phase === "start") {
        watch.stage = "in a turn";
        watch.onBegin?.();
      }
      if (!isOver(turn)) continue;
      watch.stage = "turn over";
      const choseSilence = watch.maySayNothing && turn.terminalReply?.disposition === "silent";
      const isInSession = watch.hasNoChat && endingOf(turn).status === "succeeded";
      if (turn.terminalDelivery?.status === "sent" || choseSilence || isInSession) this.#deliver(watch);
    }
  }

  usedMessageTool(runId: string | undefined, result: Record<string, unknown>): void {
    const delivery = result.messageDelivery as { sourceReplyDelivered?: boolean } | undefined;
    if (delivery?.sourceReplyDelivered) for (const watch of this.#announcedBy(runId)) this.#deliver(watch);
  }

  sent({ runId, sessionKey }: { runId?: string; sessionKey?: string }): void {
    for (const watch of this.#announcedBy(runId)) this.#deliver(watch);
    for (const watch of this.#watches.values()) {
      if (!sessionKey || watch.requesterSessionKey !== sessionKey) continue;
      if (watch.stage === "joined another turn") this.#deliver(watch);
      // It may be any other reply, until OpenClaw says that it is done with the child.
      if (watch.stage === "turn over" && !runId) watch.stage = "sent after the turn";
    }
  }

  /** OpenClaw will do no more to announce this child. */
  closed(childSessionKey: string): void {
    for (const watch of this.#watches.values()) {
      if (watch.childSessionKey !== childSessionKey) continue;
      if (watch.stage === "sent after the turn") this.#deliver(watch);
      if (watch.stage === "awaited") watch.stage = "joined another turn";
    }
  }

  #announcedBy(runId: string | undefined): Watch[] {
    if (!runId) return [];
    const isFor = ({ runId: own, childSessionKey }: Watch) =>
      childSessionKey
        ? runId.startsWith("announce:") && (runId.includes(own) || runId.includes(`v1:${childSessionKey}:`))
        : runId === own;
    return [...this.#watches.values()].filter(isFor);
  }

  #deliver(watch: Watch): void {
    if (this.#watches.delete(watch.runId)) watch.onDelivered();
  }
}
