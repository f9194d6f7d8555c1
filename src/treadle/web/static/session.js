// The browser's half of a session. manager/console/sessions.py says why it has a key beside its cookie.

const KEY = "treadle.key";

export class Refusal extends Error {
  constructor({ kind, message }) {
    super(message);
    this.kind = kind;
  }
}

async function checked(response) {
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

export async function logIn(code) {
  const response = await checked(await fetch("/ui-login", { method: "POST", headers: { "X-Treadle-Link": code } }));
  localStorage.setItem(KEY, (await response.json()).key);
}

export async function logOut() {
  await call("POST", "/console/logout");
  localStorage.removeItem(KEY);
}

export async function call(method, route, { body, signal } = {}) {
  const key = localStorage.getItem(KEY);
  if (!key) throw new Refusal({ kind: "unauthorized", message: "" });
  return checked(await fetch(`/ui-session/${key}${route}`, { method, body, signal, headers: { "X-Treadle-Key": key } }));
}
