// Now: the open runs, and the clean-ups that devices have yet to confirm.

import { h, syncRows } from "../dom.js";
import { alertBox, button, deadline, emptyState, note, runLink, statusBadge } from "../parts.js";
import { steering } from "../steering.js";
import { stepTitle } from "../steps.js";
import { moment, names, t } from "../text.js";
import { View } from "../view.js";

export class Now extends View {
  load() {
    return this.panel.fetch("now", { offset: this.offset });
  }

  show(page) {
    super.show(page);
    const debts = page.owed.length ? [[page.owed, page.owed_total]] : [];
    syncRows(
      this.above,
      debts,
      () => "owed",
      (each) => this.#owed(...each),
    );
  }

  #owed(debts, count) {
    const line = ({ entity_id, run_id, since }) => {
      const name = this.panel.nameOf(entity_id);
      const stop = async () => {
        const text = h("p", null, t("now.stop.text"));
        if (
          await this.panel.confirm(t("now.stop.title", { name }), text, t("now.stop"), "danger")
        ) {
          await this.panel.change("stop_trying", { entity_id });
        }
      };
      const link = runLink(run_id, t("now.owed.item", { name, time: moment(since) }));
      return h(".line", null, link, button(t("now.stop"), stop, "plain.danger"));
    };
    return alertBox("warning", h("strong", null, t("now.owed", { count })), debts.map(line));
  }

  key(run) {
    return run.run_id;
  }

  row(run) {
    const cleanups = run.cleanups.map((id) => this.panel.nameOf(id));
    const doing = run.steps.map((step) => step.message ?? stepTitle(this.panel, step));
    return h(
      "li.row",
      null,
      statusBadge(run.status),
      h(
        ".text",
        null,
        h("h2", null, runLink(run.run_id, run.name)),
        h(".clamped", null, note(t(`status.${run.status}`), ...doing)),
        cleanups.length > 0 && note(t("now.cleanups", { names: names(cleanups) })),
      ),
      deadline(run.due_at),
      steering(this.panel, run),
    );
  }

  empty() {
    return emptyState("clock", "now.empty");
  }
}
