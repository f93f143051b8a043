// The panel's frame: tabs, the link to the hub, dialogs and toasts.
// Of Home Assistant it uses what any custom panel is given, and its theme's variables.

import { fill, h, icon } from "./dom.js";
import { ROOT, alertBox } from "./parts.js";
import styles from "./styles.js";
import { number, setHubTime, t, timeLeft, useLocale } from "./text.js";
import { AtRisk } from "./views/at-risk.js";
import { History } from "./views/history.js";
import { Memory } from "./views/memory.js";
import { NeedsYou } from "./views/needs-you.js";
import { Now } from "./views/now.js";
import { Run } from "./views/run.js";

const TABS = {
  now: { view: Now, icon: "clock" },
  "needs-you": { view: NeedsYou, icon: "bell" },
  history: { view: History, icon: "list" },
  memory: { view: Memory, icon: "note" },
  "at-risk": { view: AtRisk, icon: "alert", admin: true },
};
const RETRY_MS = 1000;
const TOAST_MS = 6000;
const TICKS_PER_POLL = 3;

class AgentLedgerPanel extends HTMLElement {
  #root = this.attachShadow({ mode: "open" });
  #hass;
  #locale;
  #frame;
  #view;
  #place;
  // Kept, so that coming back from a run finds the search as it was left.
  #history;
  #counts = {};
  #visit;
  #toastTimer;

  set hass(hass) {
    this.#hass = hass;
    // The other properties are set in the same turn.
    queueMicrotask(() => this.#update());
  }

  set narrow(narrow) {
    this.toggleAttribute("narrow", narrow);
  }

  connectedCallback() {
    this.#visit = new AbortController();
    const { signal } = this.#visit;
    for (const event of ["location-changed", "popstate"]) {
      window.addEventListener(event, () => this.#route(), { signal });
    }
    let ticks = 0;
    const timer = setInterval(() => this.#tick(++ticks), 1000);
    signal.addEventListener("abort", () => clearInterval(timer));
    this.#locale = undefined;
    queueMicrotask(() => this.#update());
  }

  disconnectedCallback() {
    this.#visit.abort();
    this.#frame = undefined;
  }

  async #update() {
    if (!this.#hass || !this.isConnected) return;
    this.toggleAttribute("menu", this.#hass.dockedSidebar === "always_hidden");
    this.style.colorScheme = this.#hass.themes.darkMode ? "dark" : "light";
    const locale = JSON.stringify(this.#hass.locale);
    if (locale === this.#locale) return;
    this.#locale = locale;
    const visit = this.#visit;
    await useLocale(this.#hass, this.panel.config.languages);
    if (visit.signal.aborted) return;
    if (!this.#frame) this.#follow(visit.signal);
    this.#build();
  }

  #build() {
    const menu = () =>
      this.dispatchEvent(new Event("hass-toggle-menu", { bubbles: true, composed: true }));
    const tabs = Object.entries(TABS)
      .filter(([, tab]) => !tab.admin || this.#hass.user.is_admin)
      .map(([name, tab]) => {
        const label = h("span", null, t(`tab.${name}`));
        const link = { href: `${ROOT}/${name}`, "data-tab": name };
        return h("a", link, icon(tab.icon), label, h("span.count"));
      });
    const [problem, main] = [h(".problem", { role: "alert" }), h("main", { tabindex: -1 })];
    const toast = h(".toast", { role: "status" });
    this.#frame = { tabs, problem, main, toast };
    fill(
      this.#root,
      h("style", null, styles),
      h(
        "header",
        null,
        h("button.menu", { "aria-label": t("menu"), onclick: menu }, icon("menu")),
        h("h1", null, this.panel.title),
        h("nav.tabs", { "aria-label": t("views") }, tabs),
      ),
      problem,
      main,
      toast,
    );
    this.#place = this.#history = undefined;
    this.#route();
  }

  #route() {
    const { pathname, search } = location;
    if (!this.#frame || !pathname.startsWith(ROOT) || this.#place === pathname + search) return;
    const { tabs, main } = this.#frame;
    const asked = pathname.split("/")[2];
    const name = tabs.some((tab) => tab.dataset.tab === asked) ? asked : "now";
    const runId = name === "history" && new URLSearchParams(search).get("run");
    if (runId) this.#view = new Run(this, runId);
    else if (name === "history") this.#view = this.#history ??= new History(this);
    else this.#view = new TABS[name].view(this);
    const hadFocus = main.contains(this.#root.activeElement);
    this.#place = pathname + search;
    for (const tab of tabs) tab.ariaCurrent = tab.dataset.tab === name ? "page" : null;
    fill(main, this.#view.element);
    main.scrollTo(0, 0);
    if (hadFocus) main.focus();
    this.#showCounts();
    this.#view.refresh();
  }

  #showCounts() {
    for (const tab of this.#frame.tabs) {
      const count = this.#counts[tab.dataset.tab];
      fill(tab.lastChild, count && number(count));
    }
  }

  #tick(ticks) {
    if (document.hidden) return;
    for (const timer of this.#root.querySelectorAll(".countdown")) {
      timer.textContent = timeLeft(timer.dateTime);
    }
    if (this.#view?.polled && ticks % TICKS_PER_POLL === 0) this.#view.poll();
  }

  /** Stay subscribed. After a restart the socket is back before the command is. */
  #follow(signal) {
    const { connection } = this.#hass;
    let [stop, retry, attempt] = [undefined, undefined, 0];
    const subscribe = async () => {
      const mine = ++attempt;
      clearTimeout(retry);
      try {
        const ending = await connection.subscribeMessage(
          (update) => this.#changed(update),
          { type: "agent_ledger/subscribe" },
          { resubscribe: false },
        );
        if (signal.aborted || mine !== attempt) await ending();
        else stop = ending;
      } catch {
        if (!signal.aborted && mine === attempt) retry = setTimeout(subscribe, RETRY_MS);
      }
    };
    const lost = () => {
      stop = undefined;
      this.#showProblem(t("offline"));
    };
    connection.addEventListener("ready", subscribe);
    connection.addEventListener("disconnected", lost);
    signal.addEventListener("abort", () => {
      connection.removeEventListener("ready", subscribe);
      connection.removeEventListener("disconnected", lost);
      clearTimeout(retry);
      stop?.().catch(() => {});
    });
    subscribe();
  }

  #changed({ time, counts, problem }) {
    if (!this.#frame) return;
    setHubTime(time);
    this.#counts = counts;
    this.#showCounts();
    this.#showProblem(problem);
    this.#view.changed();
  }

  #showProblem(text) {
    const problem = this.#frame?.problem;
    if (problem && problem.textContent !== (text ?? "")) {
      fill(problem, text && alertBox("error", text));
    }
  }

  // For the views.

  async fetch(command, fields) {
    const answer = await this.#hass.callWS({ type: `agent_ledger/${command}`, ...fields });
    setHubTime(answer.time);
    return answer;
  }

  /** Perform one of the integration's actions, as the user. */
  act(service, service_data) {
    return this.#attempt({ type: "call_service", domain: "agent_ledger", service, service_data });
  }

  /** Make a change that no action stands for. */
  change(command, fields) {
    return this.#attempt({ type: `agent_ledger/${command}`, ...fields });
  }

  async #attempt(message) {
    let worked = true;
    try {
      await this.#hass.callWS(message);
    } catch (error) {
      this.toast(this.explain(error));
      worked = false;
    }
    await this.#view.refresh();
    return worked;
  }

  explain(error) {
    const away = !error.message || [3, "unknown_command"].includes(error.code);
    return away ? t("offline") : error.message.replace(/^Validation error: /, "");
  }

  nameOf(entityId) {
    return this.#hass.states[entityId]?.attributes.friendly_name ?? entityId;
  }

  toast(text) {
    const toast = this.#frame?.toast;
    if (!toast) return;
    fill(toast, h("div", null, text));
    clearTimeout(this.#toastTimer);
    this.#toastTimer = setTimeout(() => fill(toast), TOAST_MS);
  }

  /** Ask before acting. Resolves to whether the user went ahead. */
  confirm(title, content, label, tone = "primary") {
    const leave = h("button.plain", { type: "button", onclick: () => dialog.close() }, t("back"));
    const dialog = h(
      "dialog",
      { "aria-label": title },
      h(
        "form",
        { method: "dialog" },
        h("h2", null, title),
        content,
        h(".actions", null, leave, h(`button.filled.${tone}`, { value: "yes" }, label)),
      ),
    );
    this.#root.append(dialog);
    dialog.showModal();
    return new Promise((resolve) => {
      dialog.addEventListener("close", () => {
        dialog.remove();
        resolve(dialog.returnValue === "yes");
      });
    });
  }
}

// A page that stays open through an update loads this module a second time.
if (!customElements.get("agent-ledger-panel")) {
  customElements.define("agent-ledger-panel", AgentLedgerPanel);
}
