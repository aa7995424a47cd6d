// Checks the calls that a loopback server wrote down, by schemas that are generated from Discord's OpenAPI file.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import * as spec from "discord-api-spec/zod";
import { z } from "zod";

const schemas = {
  "POST channels/*/messages": spec.MessageCreateRequestSchema,
  "PATCH channels/*/messages/*": spec.MessageEditRequestPartialSchema,
  "POST webhooks/*/*": spec.IncomingWebhookRequestPartialSchema,
  "PATCH webhooks/*/*/messages/@original": spec.IncomingWebhookUpdateRequestPartialSchema,
  "POST users/@me/channels": spec.CreatePrivateChannelRequestSchema,
  "POST applications/*/commands": spec.ApplicationCommandCreateRequestSchema,
  "POST interactions/*/*/callback": z.union([
    spec.CreateMessageInteractionCallbackRequestSchema,
    spec.UpdateMessageInteractionCallbackRequestSchema,
    spec.ModalInteractionCallbackRequestSchema,
  ]),
};

const unseen = new Set(Object.keys(schemas));
let checked = 0;
for (const line of new Set(readFileSync(process.argv[2], "utf8").trim().split("\n"))) {
  const { platform, method, body } = JSON.parse(line);
  if (platform !== "discord" || body === null) continue;
  assert(method in schemas, `no schema is named for ${method}`);
  const { data, error } = z.safeParse(schemas[method], body);
  assert(!error, `${line}\n${error}`);
  // A schema drops the fields that it does not know.
  assert.deepEqual(data.components, body.components, line);
  unseen.delete(method);
  checked += 1;
}
assert.deepEqual([...unseen], [], "calls that were never made");
console.log(`Discord: ${checked} bodies, no faults`);
