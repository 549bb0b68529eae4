// The options come from settings.json beside this page, and never from its address. Otherwise a
// link could send a visitor's password to a stranger's server.
import { Client } from "../dist/browser.js";

/** @import { Answer, ClientOptions, Verified } from "../dist/browser.js" */

/** One of the page's two checks. All that it shows goes in as text. */
class Check {
  #client;
  #result;
  #verified;
  /** Only the newest question may show its answer. */
  #asked = 0;

  /** @param {string} id @param {ClientOptions} options */
  constructor(id, options) {
    this.section = find(`#${id}`);
    this.section.hidden = false;
    this.#client = new Client(options);
    this.#result = find(`#${id} .result`);
    this.#verified = find(`#${id} .verified`);
    this.#verified.textContent = "Connecting…";
    this.#showVerified();
  }

  /** @param {(client: Client) => Promise<Answer>} question @param {(answer: Answer) => string} tell */
  async ask(question, tell) {
    const number = this.show("busy", "Checking…");
    try {
      const answer = await question(this.#client);
      if (number === this.#asked) this.show(answer.listed ? "listed" : "clear", tell(answer));
    } catch (error) {
      if (number === this.#asked) this.show("error", `Not checked: ${reason(error)}.`);
    }
    await this.#showVerified();
  }

  /** Replaces the result. @param {string | null} state @param {string} text */
  show(state, text) {
    this.#result.textContent = text;
    if (state) this.#result.dataset.state = state;
    else delete this.#result.dataset.state;
    return ++this.#asked;
  }

  async #showVerified() {
    try {
      this.#verified.replaceChildren(...(await this.#client.connect()).flatMap(describe));
    } catch (error) {
      this.#verified.replaceChildren(notice("error", `Nothing: ${reason(error)}.`));
    }
  }
}

/** @param {ClientOptions} options */
function checkPasswords(options) {
  const check = new Check("password", options);
  const input = /** @type {HTMLInputElement} */ (find("#secret"));
  input.addEventListener("input", () => check.show(null, ""));
  check.section.addEventListener("submit", (event) => {
    event.preventDefault();
    const password = input.value;
    check.ask(
      (client) => client.password(password),
      ({ listed, value }) => {
        if (!listed) return "This password is not on the list.";
        const times = value === 1 ? "once" : `${value?.toLocaleString()} times`;
        const seen = typeof value === "number" ? `, and was seen ${times}` : "";
        return `This password is on the list${seen}. Do not use it.`;
      },
    );
  });
}

/** @param {ClientOptions} options */
function checkFiles(options) {
  const check = new Check("file", options);
  /** @param {FileList | null | undefined} files */
  const take = (files) => {
    const file = files?.[0];
    if (!file || files.length > 1) return check.show("error", "Not checked: give one file.");
    return check.ask(
      (client) => client.file(file),
      ({ listed, value }) =>
        listed
          ? `${file.name} is on the list${value ? `: ${value}` : "."}`
          : `${file.name} is not on the list. What lies within an archive is not checked.`,
    );
  };
  const input = /** @type {HTMLInputElement} */ (find("#file input"));
  input.addEventListener("change", () => {
    take(input.files);
    // So that the same file can be tried again.
    input.value = "";
  });
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    take(event.dataTransfer?.files);
  });
}

/** @param {Verified} verified */
function describe({ server, evidence, hardware, engine, dictionary }) {
  const evidences = {
    sgx: "Intel SGX",
    tdx: "Intel TDX",
    trustzone: "Arm TrustZone",
    simulated: "None",
  };
  const rows = {
    Server: server,
    Evidence: evidences[evidence],
    Engine: engine,
    List: `${dictionary.name}, of size ${dictionary.entries.toLocaleString()}`,
    Version: dictionary.version,
    Built: dictionary.builtAt.toLocaleString(),
    Expires: dictionary.expiresAt?.toLocaleString() ?? "Never",
    "Signed by": dictionary.signingKey,
  };
  const list = document.createElement("dl");
  for (const [term, value] of Object.entries(rows)) {
    list.append(element("dt", term), element("dd", String(value)));
  }
  const protection = hardware
    ? notice("clear", "Trusted hardware runs an application that this page's policy lists.")
    : notice("error", "No hardware protects this server, so its operator can read every query.");
  return [protection, list];
}

/** @param {string} state @param {string} text */
function notice(state, text) {
  const paragraph = element("p", text);
  paragraph.dataset.state = state;
  return paragraph;
}

/** @param {string} tag @param {string} textContent */
function element(tag, textContent) {
  return Object.assign(document.createElement(tag), { textContent });
}

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {unknown} error */
function reason(error) {
  return error instanceof Error ? error.message : String(error);
}

const problem = find("#problem");
try {
  const response = await fetch("settings.json");
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  const { password, file } = await response.json();
  if (!password && !file) throw new Error('it has neither "password" nor "file"');
  if (password) checkPasswords({ connectTimeoutMs: 5000, ...password });
  if (file) checkFiles({ connectTimeoutMs: 5000, ...file });
  problem.remove();
} catch (error) {
  problem.dataset.state = "error";
  problem.textContent = `This page cannot use its settings.json: ${reason(error)}.`;
}
