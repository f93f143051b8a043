// The pieces that several views are made of.

import { fill, h, icon } from "./dom.js";
import { moment, t, timeLeft } from "./text.js";

export const ROOT = "/agent-ledger";

const LOOKS = {
  running: ["play", "active"],
  started: ["play", "active"],
  waiting: ["clock", "active"],
  awaiting_approval: ["question", "warning"],
  needs_review: ["alert", "warning"],
  uncertain: ["question", "warning"],
  owed: ["alert", "warning"],
  missed: ["clock", "warning"],
  completed: ["check", "success"],
  done: ["check", "success"],
  failed: ["cross", "error"],
  cancelled: ["skip", "quiet"],
  skipped: ["skip", "quiet"],
};

export function badge(name, tone) {
  return h(`span.badge.${tone}`, null, icon(name));
}

export function statusBadge(status) {
  return badge(...LOOKS[status]);
}

export function statusTone(status) {
  return LOOKS[status][1];
}

export function runLink(runId, label) {
  // Not in the path: a run ID may be `..`, or hold a slash.
  return h("a", { href: `${ROOT}/history?run=${encodeURIComponent(runId)}` }, label);
}

/** A line of secondary text. */
export function note(...parts) {
  const text = parts.filter(Boolean).join(" · ");
  return text && h(".note", null, text);
}

/** The time left, which the panel keeps up to date. */
function countdown(due) {
  return h("time.countdown", { role: "timer", datetime: due }, timeLeft(due));
}

/** The time left, over the time that it runs out. */
export function deadline(due) {
  return due && h(".due", null, countdown(due), note(t("until", { time: moment(due) })));
}

/** A button that ignores further presses until its work is done. */
export function button(label, work, kind = "plain") {
  const press = async ({ currentTarget: target }) => {
    if (target.ariaDisabled) return;
    target.ariaDisabled = "true";
    try {
      await work();
    } finally {
      target.ariaDisabled = null;
    }
  };
  return h(`button.${kind}`, { type: "button", onclick: press }, label);
}

export function emptyState(name, key) {
  const [title, text] = [t(`${key}.title`), t(`${key}.text`)];
  return h(".empty", null, icon(name), h("h2", null, title), h("p", null, text));
}

export function alertBox(tone, ...content) {
  return h(`.alert.${tone}`, null, icon("alert"), h("div", null, content));
}

/** A search field and a choice among `options`. `filter` gets the value of each. */
export function filters(view, options, filter) {
  let timer;
  const apply = () => {
    clearTimeout(timer);
    filter(field.value.trim(), choice.value);
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(apply, 250);
  };
  const label = t(`${view}.search`);
  const named = { placeholder: label, "aria-label": label };
  const field = h("input", { type: "search", maxlength: 200, oninput, ...named });
  const choice = h(
    "select",
    { "aria-label": t(`${view}.filter`), onchange: apply },
    [["", t(`${view}.any`)], ...options].map(([value, text]) => new Option(text, value)),
  );
  return h(".filters", null, h("label.search", null, icon("search"), field), choice);
}

/** Previous and Next. The buttons outlast each page, and so keep the focus. */
export class Pager {
  #label = h("span.note");
  #moves = [];
  #buttons = ["previous", "next"].map((key, index) =>
    h("button.plain", { type: "button", onclick: () => this.#moves[index]?.() }, t(key)),
  );
  element = h("nav.pager", { "aria-label": t("pages"), hidden: true }, this.#label, this.#buttons);

  show(label, ...moves) {
    this.#moves = moves.map((move) => move || undefined);
    this.element.hidden = !moves.some(Boolean);
    fill(this.#label, label);
    this.#buttons.forEach((one, index) => (one.ariaDisabled = moves[index] ? null : "true"));
  }
}
