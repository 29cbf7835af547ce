import { markup } from './html.ts';

export const STYLE = markup`
:root { color-scheme: light dark; --page: #fff; --panel: #f6f7f9; --rule: #dde1e6; --text: #1b1f24; --faint: #59636e;
  --ok: #1f6fc4; --failed: #c93428; --unknown: #a86500; --fault: #8250df; --valid: #187a37; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1216; --panel: #181d23; --rule: #2e353e; --text: #e4e8ed; --faint: #98a2ae;
    --ok: #58a6ff; --failed: #ff7b72; --unknown: #e3b341; --fault: #b083f0; --valid: #4cc366; }
}
body { margin: 0 auto; padding: 24px 20px 64px; max-width: 1000px; background: var(--page); color: var(--text);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 28px; color: var(--tone); }
h1::first-letter { text-transform: uppercase; }
h2 { margin: 36px 0 6px; font-size: 19px; }
h3 { margin: 0; font: 600 15px ui-monospace, monospace; color: var(--tone); }
p { margin: 6px 0; }
header, article { margin: 14px 0; padding: 14px 18px; border-radius: 6px; background: var(--panel); border-left: 4px solid var(--tone); }
article > p { white-space: pre-wrap; }
pre { margin: 6px 0; padding: 12px 16px; border-radius: 6px; background: var(--panel); white-space: pre-wrap; user-select: all; }
pre, .words, .bar, .paths { font: 13px/1.5 ui-monospace, monospace; }
.valid { --tone: var(--valid); }
.ok { --tone: var(--ok); }
.invalid, .failed { --tone: var(--failed); }
.inconclusive, .unknown { --tone: var(--unknown); }
.fault { --tone: var(--fault); fill: var(--fault); }
.faint, th, dt { color: var(--faint); font-size: 13px; font-weight: normal; }
.scroll { overflow-x: auto; }
.figures { display: flex; flex-wrap: wrap; gap: 6px 32px; margin: 12px 0 0; }
.figures dd { margin: 0; font-size: 19px; font-variant-numeric: tabular-nums; }
table { width: 100%; border-collapse: collapse; font-size: 13px; overflow-wrap: normal; }
th, td { padding: 4px 12px 4px 0; text-align: left; vertical-align: baseline; border-bottom: 1px solid var(--rule); }
tr:last-child > * { border: 0; }
.scroll table { min-width: 620px; }
.facts th { width: 138px; }
td.failed, td.unknown { color: var(--tone); }
td.words, td.failed, td.unknown { overflow-wrap: anywhere; min-width: 9em; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.timeline { display: grid; grid-template-columns: fit-content(140px) 1fr; gap: 0 12px; min-width: 620px; margin: 10px 0; }
.client { align-self: center; font-size: 13px; }
.lane { display: grid; grid-template-columns: var(--columns); grid-auto-flow: dense; gap: 3px 0; padding: 5px 0; border-bottom: 1px dashed var(--rule); }
.bar { padding: 2px 6px; border: 1px solid var(--tone); border-radius: 4px; overflow: hidden; white-space: nowrap; text-overflow: ellipsis;
  background: color-mix(in srgb, var(--tone) 16%, transparent); }
.bar.unknown { border-right: 0; border-radius: 4px 0 0 4px; border-style: dashed none dashed solid; }
.ticks { border: 0; color: var(--faint); font-size: 11px; white-space: nowrap; }
svg { display: block; min-width: 720px; }
svg text { fill: var(--faint); font-size: 11px; }
.rule { stroke: var(--rule); }
.shade { fill: var(--fault); opacity: .13; }
.area { fill: var(--tone); }
.dots { stroke: var(--tone); stroke-width: 3.6; stroke-linecap: round; }
.key { margin-right: 14px; white-space: nowrap; }
.key::before { content: ''; display: inline-block; width: 9px; height: 9px; margin-right: 5px; border-radius: 2px; background: var(--tone); }
.key.fault::before { opacity: .35; }
.paths { columns: 290px; column-gap: 40px; }
.paths div { display: flex; justify-content: space-between; gap: 12px; border-bottom: 1px solid var(--rule); break-inside: avoid; }
.paths .unknown { color: var(--tone); }
`;
