// Needs you: approvals, parked steps and withheld commands, each answered in one tap.

import { h } from "../dom.js";
import { showOwed } from "../owed.js";
import { button, deadline, emptyState, note, runLink, statusBadge } from "../parts.js";
import { rawData } from "../steps.js";
import { moment, t } from "../text.js";
import { View } from "../view.js";

// A tap this soon after a question has come under the finger was meant for another.
const SETTLE_MS = 500;

export class NeedsYou extends View {
  constructor(panel) {
    super(panel);
    this.list.className = "cards";
  }

  load() {
    return this.panel.fetch("needs_you", { offset: this.offset });
  }

  show(page) {
    for (const row of super.show(page)) {
      clearTimeout(row.settling);
      row.classList.add("settling");
      row.settling = setTimeout(() => row.classList.remove("settling"), SETTLE_MS);
    }
    showOwed(this, page);
    // The evidence is what the devices show now.
    this.polled = page.items.some((item) => item.evidence);
  }

  key({ withheld_id, run_id, step }) {
    return withheld_id ?? JSON.stringify([run_id, step.step_id]);
  }

  row(item) {
    const { kind, step } = item;
    const [body, answers] = this[kind](item);
    return h(
      "li.card",
      null,
      h(
        ".row",
        null,
        statusBadge(kind === "approval" ? "awaiting_approval" : "needs_review"),
        h(
          ".text",
          null,
          h("h2", null, runLink(item.run_id, item.name)),
          note(t(`needs.${kind}`), step && moment(step.started_at)),
        ),
        kind === "approval" && deadline(step.due_at),
      ),
      h(".body", null, body),
      h(".actions.footer", null, answers),
    );
  }

  approval({ step: { message, approval_id } }) {
    const answer = (action, kind) =>
      button(t(`needs.${action}`), () => this.panel.act(action, { approval_id }), kind);
    return [
      h("p.message", null, message),
      [answer("deny", "plain.danger"), answer("approve", "filled")],
    ];
  }

  review({ run_id, step, choices, ...told }) {
    const { step_id, action, data, error } = step;
    const answer = ([outcome, label]) =>
      button(label, () => this.panel.act("resolve", { run_id, step_id, outcome }), "tonal");
    const details = data && rawData({ step_id, action, data, error });
    return [beside(told, step.alias, details), choices.map(answer).reverse()];
  }

  withheld({ withheld_id, intent, evidence }) {
    const answer = (verb, kind) =>
      button(
        t(`needs.${verb}`),
        () => this.panel.change(`${verb}_withheld`, { withheld_id }),
        kind,
      );
    const told = { intent, evidence, reason: t("needs.withheld.reason") };
    return [beside(told), [answer("dismiss", "plain"), answer("send", "tonal")]];
  }

  empty(page) {
    return !page.owed_total && emptyState("check", "needs.empty");
  }
}

/** Set what was meant beside what is known. */
function beside({ intent, evidence, reason }, alias, details) {
  const side = (key, main, ...rest) =>
    h("section", null, h("h3", null, t(key)), main && h("p", null, h("strong", null, main)), rest);
  return h(
    ".beside",
    null,
    side("needs.intent", intent, note(alias), details),
    side("needs.evidence", evidence, h("p", null, reason)),
  );
}
