import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { promisify } from "node:util";
import { Bell } from "taskbell";
import { freePort, scratch, taskbell, until } from "./support.js";

const quiet = { warn() {} };
const status = (bell) => bell.api.call("GET", "status").catch(() => undefined);
const script = (source, env) =>
  promisify(execFile)(process.execPath, ["--input-type=module", "-e", `import { Bell } from "taskbell"; ${source}`], {
    env: { ...process.env, ...env },
  });

/** Among this process's own children. */
function daemonOn(stateDir) {
  const children = execFileSync("ps", ["-ww", "-o", "pid=,args=", "--ppid", process.pid], { encoding: "utf8" });
  return Number.parseInt(
    children.split("\n").find((line) => line.includes(stateDir)),
    10,
  );
}

describe("the daemon", { concurrency: 4 }, () => {
  it("is shared by all who start it at once, and taken over when its owner leaves", async (t) => {
    const dir = scratch();
    const bells = await Promise.all([1, 2, 3].map(() => Bell.start(dir, quiet)));
    t.after(() => Promise.all(bells.map((bell) => bell.close())));
    const { id } = await bells[0].enqueue("Shared");
    for (const bell of bells) {
      await until(() => status(bell));
      assert.equal((await bell.api.call("GET", `tasks/${id}`)).label, "Shared");
      await bell.close();
    }
    assert.equal(JSON.parse(taskbell(dir, "status", "--json")).daemonRunning, false);
  });

  it("is started again when it is killed, and gets what ended meanwhile", async (t) => {
    const dir = scratch();
    const bell = await Bell.start(dir, quiet);
    t.after(() => bell.close());
    const sent = [];
    const send = async (message) => ({ result: "sent", messageId: sent.push(message.text) });
    await bell.host({ channel: "irc", send }).declared();
    await bell.task("Render", { requesterOrigin: { channel: "irc", to: "#ops" } }, async (task) => {
      process.kill(daemonOn(dir), "SIGKILL");
      await task.progress(1, 2);
      return "made it";
    });
    await until(() => sent.some((text) => text.includes("made it")));
  });

  it("has a slow send offered again, and the chat hears once", async (t) => {
    const dir = scratch();
    const config = join(dir, "config.toml");
    writeFileSync(config, '[delivery]\nhost_deadline = "1s"\n');
    const bell = await Bell.start(dir, { config });
    t.after(() => bell.close());
    const notice = async () => (await bell.api.call("GET", "tasks/slow")).deliveries[0];
    let sends = 0;
    const send = async () => {
      sends += 1;
      await until(async () => (await notice()).attempts > 2);
      return { result: "sent" };
    };
    await bell.host({ channel: "irc", send }).declared();
    await bell.task("Render", { runId: "slow", requesterOrigin: { channel: "irc", to: "#ops" } }, () => "made it");
    await until(async () => (await bell.api.call("GET", "tasks/slow")).deliveryStatus === "delivered");
    assert.equal(sends, 1);
  });

  it("gets the result and file of a worker that exited while it was down", async (t) => {
    const [dir, home, port] = [scratch(), scratch(), await freePort()];
    const config = join(dir, "config.toml");
    writeFileSync(config, `[server]\nlisten = "127.0.0.1:${port}"\n`);
    await (await Bell.start(dir, { config })).close();
    const remote = `new Bell("http://127.0.0.1:${port}", "${readFileSync(join(dir, "api-token"), "utf8").trim()}")`;
    const env = { TASKBELL_STATE_DIR: home };
    const work = `async (task) => { await task.progress(7, 7); await task.attach("a.txt", "hi"); return "done"; }`;
    const { stderr } = await script(`await ${remote}.task("Away", { runId: "away" }, ${work}); process.exit();`, env);
    assert.match(stderr, /the daemon is away.*reports wait in/);

    const bell = await Bell.start(dir, { config });
    t.after(() => bell.close());
    await script(`await ${remote}.close();`, env);
    const task = await bell.api.call("GET", "tasks/away");
    assert.deepEqual(
      [task.status, task.terminalSummary, task.progress.done, task.attempt],
      ["succeeded", "done", 7, 1],
    );
    assert.equal(String(await bell.api.bytes("GET", "tasks/away/files/a.txt")), "hi");
    assert.deepEqual(readdirSync(join(home, readdirSync(home)[0])), []);
  });

  it("sets aside a saved report that it cannot take, and takes the next", async (t) => {
    const dir = scratch();
    mkdirSync(join(dir, "unsent"));
    writeFileSync(join(dir, "unsent/1.json"), "{ torn");
    writeFileSync(
      join(dir, "unsent/2.json"),
      JSON.stringify({ path: "tasks", json: { runtime: "cli", task: "next" } }),
    );
    const bell = await Bell.start(dir, quiet);
    t.after(() => bell.close());
    await until(() => readdirSync(join(dir, "unsent")).join() === "1.json.rejected");
    assert.equal((await bell.tasks().next()).value.task, "next");
  });

  it("ignores the user's own config, and ends with a script that never closes it", async () => {
    const [dir, home] = [scratch(), scratch()];
    mkdirSync(join(home, "taskbell"));
    writeFileSync(join(home, "taskbell/config.toml"), "nonsense");
    const env = {
      XDG_CONFIG_HOME: home,
      TASKBELL_API_TOKEN: "another-daemons-token-0123456789",
      TASKBELL_STATE_DIR: dir,
    };
    await script(`await (await Bell.start("${dir}")).task("Brief", {}, () => "ok");`, env);
    await until(() => !JSON.parse(taskbell(dir, "status", "--json")).daemonRunning);
    assert.match(taskbell(dir, "tasks", "list"), /succeeded.*Brief/);
    await assert.rejects(script("await Bell.start();", env), /config\.toml, line 1/);
  });

  it("is named clearly when it is missing, or its address is none", async () => {
    const missing = script(`await Bell.start("${scratch()}");`, { TASKBELL_BINARY: "" });
    await assert.rejects(missing, /install the package taskbell-\w+-\w+/);
    assert.throws(() => new Bell("localhost:7465", "token"), /must start with http/);
  });
});
