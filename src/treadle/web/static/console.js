// Fetches the page for the address, keeps it fresh, and sends what buttons ask for. The manager renders all HTML.

import { followLog } from "./log.js";
import { call, logIn, logOut, Refusal } from "./session.js";
import { formatTime, localizeTimes } from "./times.js";

const BASE = "/ui";
const RETRY_SECONDS = 3;
const PATIENCE_SECONDS = 5;
const byId = (id) => document.getElementById(id);
const page = byId("page");

let timer, request, loginProblem;

// Pages

async function refresh({ arriving = false } = {}) {
  clearTimeout(timer);
  request?.abort();
  const { signal } = (request = new AbortController());
  const address = location.pathname.slice(BASE.length) + location.search;
  let pause = RETRY_SECONDS;
  // A manager that hangs, or a tunnel that has died, gives no error. Old figures must not pass for live ones.
  timer = setTimeout(setState, PATIENCE_SECONDS * 1000, "away");
  try {
    const answer = await (await call("GET", `/console/page?${new URLSearchParams({ address })}`, { signal })).json();
    pause = answer.pause;
    document.title = `${answer.title} · Treadle`;
    byId("user").textContent = answer.user;
    setState(show(answer.html, arriving) ? "live" : "paused");
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Refusal) || error.kind === "unavailable") setState("away");
    else {
      const out = error.kind === "unauthorized";
      const notice = byId(out ? "logged-out" : "problem").content.cloneNode(true);
      notice.querySelector("[data-message]").textContent = (out && loginProblem) || error.message;
      if (page.textContent !== notice.textContent) page.replaceChildren(notice);
      setState(out ? "out" : "live");
      if (out) pause = null;
    }
  }
  clearTimeout(timer);
  followLog();
  if (pause !== null && !document.hidden) timer = setTimeout(refresh, pause * 1000);
}

// False if the page was left as it is.
function show(html, arriving) {
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  localizeTimes(fresh);
  if (arriving) {
    page.replaceChildren(fresh);
    return true;
  }
  // Text that is being selected, and a log, must stay as they are.
  if (!getSelection().isCollapsed && page.contains(getSelection().anchorNode) && !document.activeElement.form) return false;
  const keeps = (old, next) => old.dataset?.log && old.id === next.id;
  const beforeNodeMorphed = (old, next) => !keeps(old, next);
  Idiomorph.morph(page, [...fresh.children], { morphStyle: "innerHTML", ignoreActiveValue: true, callbacks: { beforeNodeMorphed } });
  return true;
}

function setState(state) {
  if (document.body.dataset.state === state) return;
  document.body.dataset.state = state;
  byId("live").textContent = { live: "Live", paused: "Paused: text selected", away: "No answer; trying again", out: "" }[state];
}

async function go(url, { replace = false } = {}) {
  const arriving = new URL(url, location).pathname !== location.pathname;
  history[replace ? "replaceState" : "pushState"](null, "", url);
  getSelection().isCollapsed || document.activeElement.form || getSelection().removeAllRanges();
  markSection();
  await refresh({ arriving });
  if (arriving) {
    scrollTo(0, 0);
    page.focus({ preventScroll: true });
  }
}

function markSection() {
  const section = (path) => path.split("/")[2];
  for (const link of document.querySelectorAll(".side nav a")) {
    link.ariaCurrent = section(link.pathname) === section(location.pathname) ? "page" : null;
  }
}

function search(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
  go(`${location.pathname}${query.size ? "?" : ""}${query}`, { replace: true });
}

// Actions

function confirmed(button) {
  const { confirm, text, asksQueue } = button.dataset;
  const dialog = byId("ask");
  const field = byId("ask-field").control;
  byId("ask-title").textContent = confirm;
  byId("ask-text").textContent = text;
  byId("ask-field").hidden = field.disabled = asksQueue === undefined;
  Object.assign(byId("ask-yes"), { textContent: button.textContent, className: button.className || "primary" });
  field.value = dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

async function act(button) {
  // A refresh may give this button another meaning while the question is open.
  const { method, route, body, done, confirm, asksQueue } = { ...button.dataset };
  if (confirm && !(await confirmed(button))) return;
  const move = JSON.stringify({ spec: { queue: byId("ask-field").control.value.trim() } });
  try {
    await call(method, route, { body: asksQueue === undefined ? body : move });
    toast(done, "");
  } catch (error) {
    toast(error instanceof Refusal ? error.message : "The manager did not answer. Look before you try again.", "bad");
  }
  refresh();
}

function toast(text, className) {
  const note = Object.assign(document.createElement("p"), { textContent: text, className, onclick: () => note.remove() });
  byId("toast").replaceChildren(note);
  setTimeout(() => note.remove(), className ? 15000 : 4000);
}

function showTip({ target }) {
  const tip = byId("tip");
  const source = target.closest?.("[data-tip]");
  tip.hidden = !source;
  if (!source) return;
  const { at, until, tip: text } = source.dataset;
  tip.textContent = (at ? [at, until].filter(Boolean).map((each) => formatTime(each)).join(" – ") + "\n" : "") + text;
  const box = source.getBoundingClientRect();
  const above = box.top - tip.offsetHeight - 8;
  const left = box.height > 100 ? box.right + 12 : box.left + box.width / 2 - tip.offsetWidth / 2;
  tip.style.left = `${Math.max(8, Math.min(left, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${box.height > 100 ? box.top : above < 8 ? box.bottom + 8 : above}px`;
}

// Wiring

document.addEventListener("click", (event) => {
  byId("tip").hidden = true;
  const button = event.target.closest("button[data-route]");
  if (button) return act(button);
  const link = event.target.closest(`a[href^="${BASE}/"]`);
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});

let typing;
page.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(() => target.isConnected && search(target.form), 250);
});
page.addEventListener("submit", (event) => {
  event.preventDefault();
  search(event.target);
});

let lastKey;
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") byId("tip").hidden = true;
  if (event.target.closest("input, dialog") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (lastKey === "g") document.querySelector(`.side a[data-key="${CSS.escape(event.key)}"]`)?.click();
  lastKey = event.key;
  if (event.key !== "/") return;
  event.preventDefault();
  const box = () => page.querySelector("input[type=search]");
  box() ? box().focus() : go(`${BASE}/jobs`).then(() => box()?.focus());
});

document.addEventListener("pointerover", showTip);
document.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && showTip(event));
document.addEventListener("visibilitychange", () => (document.hidden ? followLog() : refresh()));
addEventListener("storage", () => refresh()); // Another tab has logged in or out.
addEventListener("popstate", arrive); // Also when a login link is pasted over this page's own address.
byId("skip").onclick = () => page.focus();
byId("ask-no").onclick = () => byId("ask").close();
byId("logout").onclick = () => logOut().finally(refresh);
byId("theme").onclick = () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("treadle.theme", (root.dataset.theme = dark ? "light" : "dark"));
};

async function arrive() {
  const code = new URLSearchParams(location.hash.slice(1)).get("login");
  if (code) {
    history.replaceState(null, "", location.pathname + location.search);
    loginProblem = await logIn(code).catch((error) => error.message);
  }
  markSection();
  refresh({ arriving: true });
}

document.documentElement.dataset.theme = localStorage.getItem("treadle.theme") ?? "";
arrive();
