// The real OpenClaw in a home of its own, with the plugin installed from its package.
import { execFile, execFileSync, spawn } from "node:child_process";
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { freePort, scratch, stop, until } from "../../typescript/test/support.js";

const { OPENCLAW, PLUGIN_PACKAGE, GATEWAY_LOG } = process.env;
const TOKEN = "the-gateways-own-token";
const CONFIG = ".openclaw/openclaw.json";
const START_WITHIN_MS = 600_000;

export class Gateway {
  home = scratch();
  stateDir = join(this.home, ".local/state/taskbell");
  binary = join(this.home, ".openclaw/extensions/taskbell/bin/taskbell");
  #env = {
    HOME: this.home,
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    // One process, so that killing it is killing the gateway.
    OPENCLAW_NO_RESPAWN: "1",
    TMPDIR: scratch(),
  };
  #child;

  async configure({ model, telegram, irc }) {
    const port = await freePort();
    const [owner, member] = telegram.users;
    const config = {
      update: { checkOnStart: false },
      discovery: { mdns: { mode: "off" } },
      logging: { file: join(this.home, "openclaw.log") },
      gateway: { mode: "local", bind: "loopback", port, auth: { token: TOKEN }, controlUi: { enabled: false } },
      models: {
        catalogRefresh: { enabled: false },
        providers: {
          scripted: { baseUrl: model.url, apiKey: "none", api: "openai-completions", models: [{ id: "m", name: "m" }] },
        },
      },
      agents: { defaults: { model: "scripted/m", skipBootstrap: true, heartbeat: { every: "0m" } } },
      tools: { toolSearch: false },
      acp: { enabled: true, backend: "scripted-acp", allowedAgents: ["main"] },
      commands: { ownerAllowFrom: [`telegram:${owner}`, "irc:ann!ann@irc.test"] },
      plugins: {
        allow: ["telegram", "scripted-acp"],
        load: { paths: [join(import.meta.dirname, "acp")] },
        slots: { memory: "none" },
      },
      channels: {
        telegram: {
          botToken: telegram.token,
          apiRoot: telegram.apiRoot,
          dmPolicy: "allowlist",
          allowFrom: [owner, member],
          groupPolicy: "open",
          groups: { "*": { requireMention: false } },
          streaming: { mode: "off" },
        },
      },
    };
    this.write(CONFIG, JSON.stringify(config));
    await this.#install("npm:@openclaw/irc@2026.9.5");
    const installed = JSON.parse(readFileSync(join(this.home, CONFIG), "utf8"));
    const server = { host: "127.0.0.1", port: irc.port, tls: false, nick: "claw", channels: ["#ops"] };
    const rules = { groups: { "#ops": { requireMention: false } }, groupAllowFrom: ["ann!ann@irc.test"] };
    installed.channels.irc = { ...server, ...rules };
    this.write(CONFIG, JSON.stringify(installed));
  }

  installPlugin() {
    return this.#install(PLUGIN_PACKAGE);
  }

  async start() {
    const child = spawn(OPENCLAW, ["gateway", "run"], { env: this.#env, cwd: this.home });
    this.#child = child;
    this.log = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        this.log += text;
        appendFileSync(GATEWAY_LOG, text);
      });
    }
    await until(() => child.exitCode !== null || /\[gateway\] ready/.test(this.log), START_WITHIN_MS);
    if (child.exitCode !== null) throw new Error(`the gateway did not start:\n${this.log}`);
  }

  /** Asked nicely, it would wait minutes for the turns that hang. */
  async kill() {
    if (this.#child) await stop(this.#child, "SIGKILL");
  }

  daemonPid() {
    return Number(execFileSync("pgrep", ["-P", this.#child.pid, "-x", "taskbell"], { encoding: "utf8" }));
  }

  openclaw(...args) {
    return this.#run(OPENCLAW, args);
  }

  /** The `taskbell` command, as the gateway's user would run it. */
  taskbell(...args) {
    return this.#run(this.binary, args);
  }

  /** Reads the daemon's API, which is lighter to poll than the command. */
  async read(path) {
    const [url, token] = ["api-url", "api-token"].map((name) => readFileSync(join(this.stateDir, name), "utf8").trim());
    return (await fetch(`${url}/v1/${path}`, { headers: { authorization: `Bearer ${token}` } })).json();
  }

  #install(source) {
    const { npm_config_userconfig = join(homedir(), ".npmrc"), npm_config_registry, NODE_EXTRA_CA_CERTS } = process.env;
    const npm = { npm_config_userconfig, npm_config_registry, NODE_EXTRA_CA_CERTS };
    return this.#run(OPENCLAW, ["plugins", "install", source, "--force", "--accept-capabilities"], npm);
  }

  async #run(program, args, env = {}) {
    return (await promisify(execFile)(program, args, { env: { ...this.#env, ...env }, cwd: this.home })).stdout;
  }

  write(path, text) {
    const file = join(this.home, path);
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(file, text, { mode: 0o600 });
  }
}
