// History: every run that is kept, newest first.

import { fill, h } from "../dom.js";
import { emptyState, filters, note, runLink, statusBadge } from "../parts.js";
import { duration, moment, t } from "../text.js";
import { View } from "../view.js";

const STATUSES = [
  ...["completed", "failed", "missed", "cancelled"],
  ...["running", "waiting", "awaiting_approval", "needs_review"],
];

export class History extends View {
  query = "";
  status = "";
  /** Where each page after the first began. */
  cursors = [];

  constructor(panel) {
    super(panel);
    const statuses = STATUSES.map((status) => [status, t(`status.${status}`)]);
    const filter = (query, status) => this.ask({ query, status, cursors: [] });
    fill(this.above, filters("history", statuses, filter));
  }

  ask(change) {
    super.ask(change);
    // A search may read all of history, which is too much to do on every change.
    this.live = !this.query;
  }

  /** Ask until there is a page: the hub looks only so far for one answer. */
  async load() {
    const { asked, query, status } = this;
    const found = { items: [], next_cursor: this.cursors.at(-1) };
    for (;;) {
      const cursor = found.next_cursor;
      const page = await this.panel.fetch("history", {
        query,
        status: status || undefined,
        cursor,
      });
      found.items.push(...page.items);
      found.next_cursor = page.next_cursor;
      const wanted = asked === this.asked && this.element.isConnected;
      if (!wanted || page.next_cursor === null || found.items.length >= page.page_size) {
        return found;
      }
      if (query) this.show({ items: found.items, searching: true });
    }
  }

  show(page) {
    super.show(page);
    if (page.searching) this.say(h("progress", { "aria-label": t("history.searching") }));
  }

  showPager({ next_cursor: next }) {
    const { cursors } = this;
    this.pager.show(
      t("page", { number: cursors.length + 1 }),
      cursors.length && (() => this.ask({ cursors: cursors.slice(0, -1) })),
      next && (() => this.ask({ cursors: [...cursors, next] })),
    );
  }

  key(run) {
    return run.run_id;
  }

  row(run) {
    const took = run.ended_at && (Date.parse(run.ended_at) - Date.parse(run.created_at)) / 1000;
    return h(
      "li.row.link",
      null,
      statusBadge(run.status),
      h(
        ".text",
        null,
        h("h2", null, runLink(run.run_id, run.name)),
        note(t(`status.${run.status}`), run.reason_code !== "cancelled" && run.reason),
      ),
      h(".due", null, moment(run.created_at), took >= 1 && note(duration(took))),
    );
  }

  empty() {
    return this.query || this.status
      ? emptyState("search", "history.none")
      : emptyState("list", "history.empty");
  }
}
