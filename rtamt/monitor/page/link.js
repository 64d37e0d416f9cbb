// The way to the engine: a WebSocket that reconnects by itself, and plain requests. Both carry the secret.

const RETRY_MS = 1000;
const FRAMES_PER_RECEIPT = 8;
const REFUSALS = { 403: "locked", 503: "crowded" };
export const NOT_RUNNING = "rtamt is not running, so nothing was done.";

// The browser remembers the secret for this port alone, so that the bare address works from then on.
function secret() {
  const given = new URLSearchParams(location.search).get("token");
  try {
    return given ?? localStorage.token ?? "";
  } catch {
    return ""; // the browser allows no storage
  }
}

function rememberSecret() {
  try {
    localStorage.token = secret();
  } catch {
    // the address still holds it
  }
}

export const address = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, token: secret() })}`;
export const takeAddress = (name, suffix) => address(`takes/${encodeURIComponent(name.toWellFormed())}.${suffix}`);

// As fetch, but any failure is an Error whose message the player can read.
export async function request(url, options = {}) {
  try {
    const response = await fetch(url, options);
    const body = await response.blob();
    if (response.ok) return { body, headers: response.headers };
    throw new Error(await body.text());
  } catch (error) {
    throw error instanceof TypeError ? new Error("rtamt did not answer: it may have stopped.") : error;
  }
}

export const requestJson = async (url, options) => JSON.parse(await (await request(url, options)).body.text());

class Link {
  #socket;
  #waiting = [];
  #asked;
  #frames = 0;

  // onClose is told why: "stopped", "locked" or "crowded".
  connect(onNews, onClose) {
    this.#socket = new WebSocket(`ws://${location.host}/${address("socket")}`);
    let opened = false;
    this.#socket.onopen = () => {
      opened = true;
      rememberSecret();
    };
    this.#socket.onmessage = ({ data }) => {
      const news = JSON.parse(data);
      if (news.frame && ++this.#frames % FRAMES_PER_RECEIPT === 0) this.#socket.send('{"do":"seen"}');
      if (news.reply) {
        this.#asked.answer(news.reply);
        this.#asked = undefined;
        this.#next();
      }
      onNews(news);
    };
    this.#socket.onclose = async () => {
      for (const each of [this.#asked, ...this.#waiting]) each?.answer({ error: NOT_RUNNING });
      [this.#waiting, this.#asked, this.#frames] = [[], undefined, 0];
      const refusal = opened ? undefined : await fetch(address("socket")).catch(() => {});
      onClose(REFUSALS[refusal?.status] ?? "stopped");
      setTimeout(() => this.connect(onNews, onClose), RETRY_MS);
    };
  }

  get busy() {
    return Boolean(this.#asked);
  }

  // One request is out at a time. A dragged slider's values are merged while they wait, so only the newest is sent.
  ask(message) {
    if (this.#socket.readyState !== WebSocket.OPEN) return Promise.resolve({ error: NOT_RUNNING });
    const last = this.#waiting.at(-1);
    if (message.do === "set" && last?.message.do === "set") {
      Object.assign(last.message.settings, message.settings);
      return Promise.resolve({});
    }
    return new Promise((answer) => {
      this.#waiting.push({ message, answer });
      this.#next();
    });
  }

  #next() {
    if (this.#asked || !this.#waiting.length) return;
    this.#asked = this.#waiting.shift();
    this.#socket.send(JSON.stringify(this.#asked.message));
  }
}

export const link = new Link();
