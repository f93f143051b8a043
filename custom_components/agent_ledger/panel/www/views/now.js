// Now: the open runs, and the clean-ups that devices have yet to confirm.

import { h } from "../dom.js";
import { showOwed } from "../owed.js";
import { deadline, emptyState, note, runLink, statusBadge } from "../parts.js";
import { steering } from "../steering.js";
import { stepTitle } from "../steps.js";
import { names, t } from "../text.js";
import { View } from "../view.js";

export class Now extends View {
  load() {
    return this.panel.fetch("now", { offset: this.offset });
  }

  show(page) {
    super.show(page);
    showOwed(this, page);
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
