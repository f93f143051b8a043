// One run as a timeline, with the outages that it lived through drawn in.

import { h, icon, syncRows } from "../dom.js";
import { ROOT, badge, deadline, note, statusBadge, statusTone } from "../parts.js";
import { steering } from "../steering.js";
import { rawData, stepTitle } from "../steps.js";
import { duration, hubTime, moment, t } from "../text.js";
import { View } from "../view.js";

export class Run extends View {
  #chart = h(".chart", { "aria-hidden": "true" });

  constructor(panel, runId) {
    super(panel);
    this.runId = runId;
    this.list.classList.add("timeline");
    this.element.prepend(
      h("a.plain.back", { href: `${ROOT}/history` }, icon("back"), t("tab.history")),
    );
  }

  load() {
    return this.panel.fetch("run", { run_id: this.runId, offset: this.offset });
  }

  show(page) {
    super.show(page);
    syncRows(
      this.above,
      [page.run],
      () => "run",
      (run) => this.#heading(run),
    );
    this.#draw(page.items);
    // A step may end, or be confirmed, with no change to its run.
    this.polled =
      page.run.open ||
      hubTime() - Date.parse(page.run.ended_at) < 60_000 ||
      page.items.some((item) => item.status === "owed");
  }

  #heading(run) {
    const { run_id, key, mode, script, origin, response } = run;
    return h(
      ".card",
      null,
      h(
        ".row",
        null,
        statusBadge(run.status),
        h(
          ".text",
          null,
          h("h2", null, run.name),
          note(t(`status.${run.status}`), t("run.started", { time: moment(run.created_at) })),
          run.reason_code !== "cancelled" && note(run.reason),
        ),
        deadline(run.due_at),
        run.open && steering(this.panel, run),
      ),
      h(".body", null, this.#chart, rawData({ run_id, key, mode, script, origin, response })),
    );
  }

  /** Draw the page's steps and outages to scale. */
  #draw(items) {
    const spans = items.map((item) => ({
      item,
      from: Date.parse(item.started_at),
      to: item.ended_at ? Date.parse(item.ended_at) : hubTime(),
    }));
    const first = Math.min(...spans.map(({ from }) => from));
    const last = Math.max(...spans.map(({ to }) => to));
    this.#chart.hidden = !(last - first >= 1000);
    if (this.#chart.hidden) return;
    const share = (time) => `${(100 * time) / (last - first)}%`;
    const bar = ({ item, from, to }) => {
      const [left, width] = [`min(${share(from - first)}, 100% - 4px)`, share(to - from)];
      if (item.outage) return h(".outage", { style: { left, width } });
      const mark = item.data && h(`.mark.${statusTone(item.status)}`, { style: { left } });
      return [h(".span", { style: { left, width } }), mark];
    };
    this.#chart.replaceChildren(
      h(".track", null, spans.map(bar)),
      h(
        ".axis",
        null,
        [first, last].map((time) => note(moment(time, { seconds: true }))),
      ),
    );
  }

  key(item, index) {
    return index;
  }

  row(item) {
    const took = (Date.parse(item.ended_at) - Date.parse(item.started_at)) / 1000;
    const time = h(".due", null, note(moment(item.started_at, { seconds: true })));
    if (item.outage) {
      const title = t(`run.outage.${item.outage}`);
      const length = t(`run.outage.${item.outage}.length`, { length: duration(took) });
      const text = [h("h3", null, title), note(length, item.restored && t("run.restored"))];
      return h("li.row.outage", null, badge("bolt", "warning"), h(".text", null, text), time);
    }
    const { action, step_id, data, response, evidence } = item;
    const waiting = item.status === "started" && !item.data;
    const status = item.parked ? "needs_review" : waiting ? "waiting" : item.status;
    const delivery = status === "done" && "confirmed" in item;
    return h(
      "li.row",
      null,
      statusBadge(status),
      h(
        ".text",
        null,
        h("h3", null, stepTitle(this.panel, item)),
        note(
          t(delivery ? `run.${item.confirmed ? "confirmed" : "sent"}` : `status.${status}`),
          took >= 1 && duration(took),
          item.attempts > 1 && t("run.attempts", { count: item.attempts }),
          item.reason,
        ),
        note(item.message),
        data && rawData({ step_id, action, data, response, evidence }),
      ),
      time,
    );
  }

  empty() {
    return note(t("run.empty"));
  }
}
