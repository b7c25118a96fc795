// Picking a link: in the drawing, in the list of the busiest, or from a finding.

const LISTED_LINKS = 8;

/** @param {Run} run @param {Link} link */
function sharersOf(run, link) {
  const [, , , , bytes, , , , , pairs, sharers] = link;
  const { sampling } = run.fabric;
  if (!bytes) return [note("Nothing crossed it this way.")];
  if (!sampling) return [note("Who shared it was not recorded.")];
  if (!sharers.length)
    return [note(sampling > 1 ? "None of the sampled data crossed it." : "No data crossed it this way.")];
  const isExact = pairs <= sharers.length;
  const rows = sharers.map(([from, to, thousandths, job]) => [
    [from, to].map((nic) => (typeof nic === "number" ? `gpu${nic}` : nic)).join(" → "),
    job < 0 ? "several" : (run.jobs[job]?.name ?? `job ${job}`),
    `${isExact ? "" : "≥ "}${spell(thousandths / 1000, SHARE)}`,
  ]);
  const count = isExact ? counted(pairs, "pair") : `${pairs > 250 ? "Over 250" : `About ${pairs}`} pairs`;
  const source = sampling > 1 ? `, among one ${run.setting.engine} in ${sampling}` : "";
  return [table(["Shared by", "Job", ">Of its data"], rows), note(`${count} of NICs${source}.`)];
}

/** @param {Run} run @param {Link} link */
function linkFacts(run, link) {
  const [, , name, rate, bytes, utilization, queue, paused, dropped, , , faults] = link;
  const facts = [spell(rate, RATE), `${spell(utilization, SHARE)} busy`, `${spell(bytes, SIZE)} sent`];
  if (queue) facts.push(`a queue of up to ${spell(queue, SIZE)}`);
  if (paused) facts.push(`paused for ${spell(paused, TIME)}`);
  if (dropped) facts.push(`${digits(dropped)} dropped`);
  return [
    html("h3", { tabindex: -1 }, name),
    html("p", {}, facts.join(", ")),
    ...faults.map((i) => note(`It has ${faultLabel(i)}: ${run.faults[i].name}.`)),
    ...sharersOf(run, link),
  ];
}

/** @param {Run} run @param {Link[]} links The busiest first. @param {(link: Link) => void} show */
function busyLinks(run, links, show) {
  const { ranked, busyFrom, busyCount } = run.fabric;
  const busiest = links.filter((link) => link[4]).slice(0, ranked);
  if (!busiest.length) return html("div", {}, note("No link carried anything."));
  // The flow engine measures no queues or pauses.
  const columns = run.setting.engine === "flow" ? 3 : busiest.some((link) => link[8]) ? 6 : 5;
  /** @param {Link[]} some */
  const tableOf = (some) =>
    table(
      ["Busy links", ">Busy", ">Sent", ">Deepest queue", ">Paused", ">Dropped"].slice(0, columns),
      some.map((link) =>
        [
          button(link[2], () => show(link)),
          spell(link[5], SHARE),
          spell(link[4], SIZE),
          spell(link[6], SIZE),
          spell(link[7], TIME),
          digits(link[8]),
        ].slice(0, columns),
      ),
    );
  const rest = busiest.slice(LISTED_LINKS);
  const count = `${digits(busyCount)} of ${counted(2 * run.setting.cables, "link")}`;
  return html(
    "div",
    { id: "busy" },
    tableOf(busiest.slice(0, LISTED_LINKS)),
    rest.length ? disclosure(`The next ${rest.length}`, () => [tableOf(rest)]) : "",
    note(`At least ${spell(busyFrom, SHARE)} busy: ${count}. links.csv has all.`),
  );
}

/** @param {Run} run @param {Element[]} pointers Findings and faults that name a port. Each gets a button. */
function fabricSection(run, pointers) {
  const byPort = new Map(run.fabric.links.map((link) => [link[0], link]));
  const links = [...byPort.values()].sort((a, b) => b[5] - a[5]);
  const details = html("div", { id: "link", "aria-live": "polite" });
  const history = html("div", {});
  const { figure, markLine } = fabricFigure(run.fabric, pickLine);

  /** @param {Link} link */
  function pick(link) {
    const others = links.filter((other) => other[1] === link[1] && other !== link).slice(0, LISTED_LINKS);
    const choices = others.map((other) => button(other[2], () => pickAndFocus(other)));
    markLine(link[1]);
    details.replaceChildren(
      ...linkFacts(run, link),
      html("p", { class: "note" }, others.length ? "On the same line: " : "", ...choices),
    );
    const track = run.series?.tracks.find((each) => each.port === link[0]);
    history.replaceChildren(track ? chartGrid(...historyCharts(run, track, link[2])) : "");
  }

  /** For a button that is far from the details, or that picking removes. @param {Link} link */
  function pickAndFocus(link) {
    pick(link);
    details.querySelector("h3")?.focus();
  }

  /** @param {number} line */
  function pickLine(line) {
    const busiest = links.find((link) => link[1] === line);
    if (busiest) return pick(busiest);
    markLine(line);
    details.replaceChildren(note("Nothing crossed these cables."));
    history.replaceChildren();
  }

  const blamed = pointers.flatMap((pointer) => {
    const link = byPort.get(Number(pointer.getAttribute("data-port")));
    if (!link) return [];
    const show = button("Show the link", () => {
      figure.scrollIntoView();
      pickAndFocus(link);
    });
    const evidence = pointer.querySelector("dd");
    (evidence ?? pointer).append(" ", show);
    return evidence ? [link] : [];
  });
  const first = blamed[0] ?? byPort.get(run.fabric.bottleneck ?? -1);
  if (first) pick(first);
  const folded = run.fabric.boxes.some((box) => box.count > 1) ? " A box marked ×n holds n devices." : "";
  return section(
    "Fabric",
    note(`Pick a line, by a click or with the arrow keys and Enter, to see who shared its busiest link.${folded}`),
    figure,
    chartGrid(details, busyLinks(run, links, pick)),
    history,
  );
}
