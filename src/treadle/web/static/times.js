// The manager sends seconds since the epoch, and only the browser knows its user's zone.

const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const date = { month: "short", day: "numeric" };
const FORMATS = Object.fromEntries(
  Object.entries({
    second: { ...clock, second: "2-digit" },
    minute: clock,
    weekday: { weekday: "short", ...clock },
    day: date,
    whole: { ...date, ...clock, second: "2-digit" },
  }).map(([name, options]) => [name, new Intl.DateTimeFormat(undefined, options)]),
);

export function formatTime(seconds, grain) {
  const at = new Date(seconds * 1000);
  return FORMATS[grain || (at.toDateString() === new Date().toDateString() ? "second" : "whole")].format(at);
}

export function localizeTimes(root) {
  for (const time of root.querySelectorAll("time[data-at]")) {
    time.textContent = formatTime(time.dataset.at, time.dataset.grain);
  }
}
