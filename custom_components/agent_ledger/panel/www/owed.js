// The devices that may still be on, above Now and Needs you.

import { h, syncRows } from "./dom.js";
import { alertBox, button, runLink } from "./parts.js";
import { moment, t } from "./text.js";

export function showOwed({ panel, above }, { owed, owed_total: count }) {
  const line = ({ entity_id, run_id, since }) => {
    const name = panel.nameOf(entity_id);
    const stop = async () => {
      const text = h("p", null, t("owed.stop.text"));
      if (await panel.confirm(t("owed.stop.title", { name }), text, t("owed.stop"), "danger")) {
        await panel.change("stop_trying", { entity_id });
      }
    };
    const link = runLink(run_id, t("owed.item", { name, time: moment(since) }));
    return h(".line", null, link, button(t("owed.stop"), stop, "plain.danger"));
  };
  const box = () => alertBox("warning", h("strong", null, t("owed", { count })), owed.map(line));
  syncRows(above, count ? [[owed, count]] : [], () => "owed", box);
}
