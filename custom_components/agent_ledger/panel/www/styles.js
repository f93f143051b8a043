// Every colour, radius and font comes from the user's theme.

export default `
:host {
  --line: 1px solid var(--divider-color);
  --bar: var(--header-height, 56px);
  --tone: var(--primary-color);
  display: flex;
  flex-direction: column;
  position: relative;
  height: calc(100dvh - var(--safe-area-inset-top, 0px) - var(--safe-area-inset-bottom, 0px));
  container-type: inline-size;
  background: var(--primary-background-color);
  color: var(--primary-text-color);
  font: var(--ha-font-size-m, 14px) / 1.45 var(--ha-font-family-body, Roboto, sans-serif);
}
* {
  box-sizing: border-box;
  --tint: color-mix(in srgb, var(--tone) 16%, transparent);
  /* A theme's accents are too pale to read as small text. */
  --ink: color-mix(in srgb, var(--tone) 75%, var(--primary-text-color));
}
[hidden], ul:empty, .body:empty, .actions:empty, .count:empty { display: none !important; }
h1, h2, h3, p, ul { margin: 0; padding: 0; font: inherit; list-style: none; }
a { color: inherit; text-decoration: none; }
button, input, select, textarea { font: inherit; color: inherit; }
svg {
  width: 24px; height: 24px; flex: none;
  fill: none; stroke: currentColor; stroke-width: 2;
  stroke-linecap: round; stroke-linejoin: round;
}
:focus-visible, .search:focus-within { outline: 2px solid var(--primary-color); outline-offset: 1px; }
[tabindex="-1"]:focus-visible, .search input:focus-visible { outline: none; }

.active { --tone: var(--primary-color); }
.success { --tone: var(--success-color); }
.warning, .outage { --tone: var(--warning-color); }
.error, .danger { --tone: var(--error-color); }
.quiet { --tone: var(--secondary-text-color); }

header {
  display: flex; align-items: center; flex: none;
  height: var(--bar); padding: 0 12px;
  background: var(--app-header-background-color);
  color: var(--app-header-text-color);
  border-bottom: var(--app-header-border-bottom, var(--line));
}
h1 { margin-inline: 12px 32px; font-size: var(--ha-font-size-xl, 20px); white-space: nowrap; }
.menu { display: none; width: 48px; height: 48px; padding: 12px; border: 0; border-radius: 50%; background: none; cursor: pointer; }
:host([narrow]) .menu, :host([menu]) .menu { display: block; }
.tabs { display: flex; align-self: stretch; }
.tabs a {
  display: flex; align-items: center; gap: 8px; position: relative;
  padding: 2px 16px 0; border-bottom: 2px solid transparent;
  white-space: nowrap; outline-offset: -2px;
}
.tabs a[aria-current] { border-color: currentColor; font-weight: 500; }
.tabs svg { width: 20px; height: 20px; }
.count {
  min-width: 20px; padding: 0 6px; border-radius: 10px;
  background: color-mix(in srgb, currentColor 14%, transparent);
  font-size: 12px; line-height: 20px; font-weight: 500; text-align: center;
}
[data-tab="needs-you"] .count { background: var(--accent-color); color: var(--text-accent-color, #212121); }

main { flex: 1; overflow-y: auto; padding: 24px 16px; }
main > div { max-width: 880px; margin: auto; }
.above > :not(:empty), .status > *, .cards > li { margin-bottom: 16px; }
.problem .alert { margin: 0; border-radius: 0; }
.intro { color: var(--secondary-text-color); padding: 0 4px; }
.settling { pointer-events: none; }

.card {
  background: var(--ha-card-background, var(--card-background-color));
  border: var(--ha-card-border-width, 1px) solid var(--ha-card-border-color, var(--divider-color));
  border-radius: var(--ha-card-border-radius, 12px);
  box-shadow: var(--ha-card-box-shadow, none);
  overflow: hidden;
}
.row { display: flex; align-items: center; gap: 4px 16px; position: relative; padding: 12px 16px; }
.rows > .row + .row { border-top: var(--line); }
.text { flex: 1; min-width: 0; overflow-wrap: anywhere; }
.text h2 { font-size: var(--ha-font-size-l, 16px); }
.text a:hover, .alert a { text-decoration: underline; }
.link:hover { background: color-mix(in srgb, var(--primary-text-color) 4%, transparent); }
.link h2 a::after { content: ""; position: absolute; inset: 0; }
.link .note, .clamped { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden; }
.excerpt { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 6; overflow: hidden; white-space: pre-line; }
.stack { display: grid; gap: 8px; }
.note { color: var(--secondary-text-color); }
.due { flex: none; text-align: end; font-variant-numeric: tabular-nums; }
.countdown { font-size: var(--ha-font-size-xl, 20px); line-height: 1.2; }
.badge { display: grid; place-items: center; flex: none; width: 40px; height: 40px; border-radius: 50%; background: var(--tint); color: var(--tone); }
.body { padding: 0 16px 16px; overflow-wrap: anywhere; }
.indented { margin-top: -8px; padding-inline-start: 72px; padding-bottom: 12px; }
.message { font-size: var(--ha-font-size-l, 16px); white-space: pre-wrap; }
.beside { display: grid; grid-template-columns: 1fr 1fr; gap: 8px; }
.beside section { padding: 12px; border-radius: 8px; background: color-mix(in srgb, var(--primary-text-color) 5%, transparent); }
.beside h3 { margin-bottom: 4px; color: var(--secondary-text-color); font-size: 12px; font-weight: 500; }

.actions { display: flex; flex-wrap: wrap; justify-content: flex-end; gap: 4px 8px; }
.rows .actions { min-width: 172px; gap: 0; }
.footer { padding: 8px; border-top: var(--line); }
.plain, .tonal, .filled {
  display: inline-flex; align-items: center; gap: 8px;
  min-height: 40px; padding: 0 16px; border: 0; border-radius: var(--ha-button-border-radius, 20px);
  background: none; color: var(--ink); font-weight: 500; cursor: pointer;
}
.plain:hover, .tonal { background: var(--tint); }
.filled { background: var(--tone); color: var(--text-primary-color); }
.tonal:hover, .filled:hover { filter: brightness(0.93); }
[aria-disabled] { --tone: var(--disabled-text-color); background: none !important; color: var(--disabled-text-color); cursor: default; }
.back { margin: -12px 0 8px; }
.back svg { width: 20px; }
.pager { display: flex; align-items: center; justify-content: flex-end; padding-top: 8px; }
.pager span { margin-inline-end: 16px; }

.filters { display: flex; gap: 8px; }
.search, select, .field input, .field textarea {
  min-height: 40px; padding: 0 12px;
  border: 1px solid var(--outline-color, var(--divider-color)); border-radius: 10px;
  background: var(--card-background-color);
}
.search { display: flex; align-items: center; gap: 8px; flex: 1; min-width: 0; }
.search svg { width: 20px; color: var(--secondary-text-color); }
.search input { flex: 1; min-width: 0; border: 0; background: none; }
::placeholder { color: var(--secondary-text-color); }
progress { display: block; width: 100%; accent-color: var(--primary-color); }
summary { width: fit-content; padding: 4px 0; color: var(--ink); cursor: pointer; }
pre {
  max-height: 360px; margin: 4px 0 0; padding: 12px; overflow: auto; border-radius: 8px;
  background: var(--primary-background-color); direction: ltr;
  font: 12px / 1.5 var(--ha-font-family-code, monospace);
}

.empty { max-width: 452px; margin: 12vh auto 0; padding: 0 16px; text-align: center; color: var(--secondary-text-color); }
.empty svg { width: 64px; height: 64px; stroke-width: 1.25; }
.empty h2 { margin: 8px 0; color: var(--primary-text-color); font-size: var(--ha-font-size-xl, 20px); }
.alert { display: flex; gap: 12px; padding: 12px 16px; border-radius: 8px; background: var(--tint); overflow-wrap: anywhere; }
.alert > div { flex: 1; min-width: 0; align-self: center; }
.line { display: flex; align-items: center; justify-content: space-between; gap: 8px; }
.line button { flex: none; }
.alert svg { color: var(--tone); }
strong { font-weight: 500; }

.outage { --stripes: repeating-linear-gradient(-45deg, var(--tint) 0 6px, transparent 6px 12px); }
.track { position: relative; height: 28px; border-radius: 4px; background: var(--primary-background-color); }
.track div { position: absolute; top: 0; height: 100%; min-width: 4px; border-radius: 2px; }
.track .span { top: 10px; height: 8px; background: color-mix(in srgb, var(--primary-color) 50%, transparent); }
.track .mark { z-index: 1; top: 4px; height: 20px; background: var(--tone); }
.track .outage { z-index: 2; background: var(--stripes), var(--stripes); border: 1px solid var(--tone); }
.axis { display: flex; justify-content: space-between; margin-top: 4px; font-size: 12px; }
.timeline { padding: 8px 0; }
.rows.timeline > .row { align-items: flex-start; padding-block: 8px; border: 0; }
.timeline h3 { font-weight: 500; }
.timeline .badge { width: 32px; height: 32px; margin-inline: 4px; }
.timeline svg { width: 20px; }
.timeline summary, .beside summary { --tone: var(--secondary-text-color); padding: 2px 0; font-size: 12px; }
.timeline .row:not(:last-child)::before {
  content: ""; position: absolute; inset-inline-start: 35px; top: 44px; bottom: -4px;
  border-inline-start: 2px solid var(--divider-color);
}
.timeline .outage { background: var(--stripes); }

dialog {
  width: min(480px, 100vw - 32px); padding: 24px 24px 16px; border: 0;
  border-radius: var(--ha-dialog-border-radius, 24px);
  background: var(--card-background-color); color: inherit; overflow-wrap: anywhere;
}
dialog::backdrop { background: rgb(0 0 0 / 40%); }
dialog h2 { margin-bottom: 16px; font-size: var(--ha-font-size-xl, 20px); }
dialog .actions { margin-top: 24px; }
.field { display: grid; gap: 4px; }
.field textarea { padding: 8px 12px; resize: vertical; }
.toast { position: absolute; z-index: 4; inset: auto 16px 24px; pointer-events: none; }
.toast div {
  width: fit-content; margin: auto; padding: 14px 16px; border-radius: 8px;
  background: var(--primary-text-color); color: var(--primary-background-color);
}

/* As Home Assistant's own pages do, move the tabs to within reach of a thumb. */
@container (max-width: 860px) {
  main { margin-bottom: var(--bar); padding: 16px 8px; }
  .toast { bottom: 72px; }
  .tabs {
    position: absolute; inset: auto 0 0; height: var(--bar); border-top: var(--line);
    background: var(--sidebar-background-color); color: var(--sidebar-text-color);
  }
  .tabs a { flex: 1; flex-direction: column; justify-content: center; gap: 2px; min-width: 0; padding: 0; border: 0; font-size: 12px; }
  .tabs a[aria-current] { color: var(--primary-color); }
  .tabs svg { width: 24px; height: 24px; }
  .count { position: absolute; top: 3px; inset-inline-start: calc(50% + 10px); min-width: 16px; padding: 0 4px; font-size: 10px; line-height: 16px; }
}
@container (max-width: 600px) {
  .row { flex-wrap: wrap; column-gap: 12px; padding-inline: 12px; }
  .row .actions { flex: 0 0 100%; }
  .body { padding-inline: 12px; }
  .indented { margin-top: -8px; }
  .row:has(> .actions > *) { padding-bottom: 4px; }
  .indented:has(.note) { margin-top: 0; }
  .beside { grid-template-columns: 1fr; }
  .timeline .row:not(:last-child)::before { inset-inline-start: 31px; }
  .timeline .due { font-size: 12px; }
  /* Below this size, iOS zooms in on a field. */
  input, select, textarea { font-size: 16px; }
  select { max-width: 40%; }
}
`;
