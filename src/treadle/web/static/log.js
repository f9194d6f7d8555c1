// Follows a task's output. It reaches the page only as text nodes.

import { call, Refusal } from "./session.js";

const MOST_LINES = 5000;
const MOST_LINE = 20000;
const CONTROLS = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

let current = null;

// Call it after each change of the page. A hidden tab lets go, since a browser has only six connections to a host.
export function followLog() {
  const box = document.hidden ? null : document.querySelector("[data-log]");
  if (current?.box === box) return;
  current?.stop.abort();
  current = box && { box, stop: new AbortController() };
  if (box) follow(current);
}

async function follow(own) {
  const { box, stop } = own;
  const view = new View(box);
  try {
    const response = await call("GET", box.dataset.log, { signal: stop.signal });
    box.replaceChildren();
    for await (const frames of batches(response.body)) {
      const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
      frames.forEach((frame) => view.take(frame));
      while (box.childElementCount > MOST_LINES) box.firstChild.remove();
      if (atEnd) box.scrollTop = box.scrollHeight;
      if (frames.some((frame) => frame.type === "end" || frame.type === "failure")) return;
    }
  } catch (error) {
    if (error instanceof Refusal) return void view.line("note", error.message);
  }
  if (current === own) current = null; // It was cut, so the next refresh starts it again.
}

async function* batches(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield lines.map((line) => JSON.parse(line));
    await new Promise(requestAnimationFrame); // A flood waits on its node, and not in this tab.
  }
}

class View {
  constructor(box) {
    this.box = box;
    this.streams = new Map();
    this.run = null;
  }

  line(kind, text = "") {
    return this.box.appendChild(Object.assign(document.createElement("div"), { className: kind, textContent: text }));
  }

  take(frame) {
    if (frame.type === "missing") this.line("note", frame.message);
    if (frame.type === "failure") this.line("note", frame.error.message);
    if (frame.type === "end" && !this.box.firstChild) this.line("note", "It wrote nothing here.");
    if (frame.type !== "output" || !frame.data) return;
    if (this.run !== null && this.run !== frame.run) this.line("note", `Attempt ${frame.attempt}`);
    this.run = frame.run;
    const name = `${frame.run} ${frame.stream}`;
    if (!this.streams.has(name)) this.streams.set(name, { decoder: new TextDecoder(), text: "", line: null });
    const stream = this.streams.get(name);
    const bytes = Uint8Array.from(atob(frame.data), (character) => character.charCodeAt(0));
    const parts = stream.decoder.decode(bytes, { stream: true }).split("\n").slice(-MOST_LINES);
    parts.forEach((part, index) => {
      const last = index === parts.length - 1;
      if (last && !part) return;
      // A carriage return starts its line again, as with progress bars.
      stream.text = (stream.text + part).replace(/^[^]*\r(?=[^\r])/, "").slice(-MOST_LINE);
      stream.line ??= this.line(frame.stream);
      stream.line.textContent = stream.text.replace(CONTROLS, "");
      if (!last) Object.assign(stream, { text: "", line: null });
    });
  }
}
