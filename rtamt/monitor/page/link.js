// The WebSocket to the engine. It reconnects by itself, and has one request out at a time.

const RETRY_MS = 1000;
const FRAMES_PER_RECEIPT = 8;

export class Link {
  #socket;
  #waiting = [];
  #asking = false;
  #frames = 0;

  constructor(onNews, onClose) {
    const connect = () => {
      this.#socket = new WebSocket(`ws://${location.host}/socket`);
      this.#socket.onmessage = ({ data }) => {
        const news = JSON.parse(data);
        if (news.frame && ++this.#frames % FRAMES_PER_RECEIPT === 0) this.#socket.send('{"do":"seen"}');
        if (news.reply) {
          this.#asking = false;
          this.#next();
        }
        onNews(news);
      };
      this.#socket.onclose = () => {
        [this.#waiting, this.#asking, this.#frames] = [[], false, 0];
        onClose();
        setTimeout(connect, RETRY_MS);
      };
    };
    connect();
  }

  get busy() {
    return this.#asking;
  }

  // A dragged slider's values are merged while they wait, so only the newest is sent.
  ask(request) {
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    const last = this.#waiting.at(-1);
    if (request.do === "set" && last?.do === "set") Object.assign(last.settings, request.settings);
    else this.#waiting.push(request);
    this.#next();
  }

  #next() {
    if (this.#asking || !this.#waiting.length) return;
    this.#asking = true;
    this.#socket.send(JSON.stringify(this.#waiting.shift()));
  }
}
