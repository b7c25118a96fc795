// Adds the charts below the words that the page already holds.

/** @param {Run} run */
function settingNote({ setting, packets }) {
  const parts = [
    counted(setting.hosts, "host"),
    counted(setting.gpus, "GPU") + (setting.domain ? ` in NVLink domains of ${digits(setting.domain)}` : ""),
    counted(setting.switches, "switch", "switches"),
    counted(setting.cables, "cable"),
  ];
  const counts = [
    ["retransmitted", "resent"],
    ["dropped", "dropped"],
    ["trimmed", "trimmed"],
    ["marked", "marked"],
    ["pauses", "pauses"],
  ];
  const traffic = counts.filter(([key]) => packets[key]).map(([key, word]) => `, ${digits(packets[key])} ${word}`);
  // The flow engine has no packets to count.
  const sent = setting.engine === "flow" ? "" : ` ${counted(packets.data, "packet")} sent${traffic.join("")}.`;
  const estimated = setting.estimates ? " Queues, marks, pauses and drops are estimates from samples." : "";
  return note(
    `${parts.join(", ")}. ${setting.stack} (${setting.parts.join(", ")}) on the ${setting.engine} engine.${sent}${estimated}`,
  );
}

/** @param {Run} data */
function runSections(data) {
  const run = { ...data, jobs: withDistinctNames(data.jobs) };
  const faults = faultsSection(run);
  const pointers = [document, ...(faults ? [faults] : [])].flatMap((part) => [...part.querySelectorAll("[data-port]")]);
  return [
    settingNote(run),
    ...trainingSections(run),
    ...goodputSections(run),
    fabricSection(run, pointers),
    faults,
    historySection(run),
    jobsSection(run),
    pausesSection(run),
    dropsSection(run),
    followedSection(run),
  ];
}

/** @param {Run | Comparison | Search | Explanation | PairStudy} data */
function sectionsOf(data) {
  if (data.kind === "run") return runSections(data);
  if (data.kind === "compare") return comparisonSections(data);
  if (data.kind === "pairs") return pairSections(data);
  return data.kind === "search" ? searchSections(data) : explanationSections(data);
}

function drawPage() {
  const sections = sectionsOf(JSON.parse(document.getElementById("data")?.textContent ?? ""));
  const keys = html(
    "footer",
    { class: "note" },
    "Keyboard: Tab reaches each chart and button. In a chart, the arrow keys, Page Up, Page Down, Home and End " +
      "move over its values, Enter picks a line of the fabric, and Escape hides the tooltip.",
  );
  document.querySelector("main")?.append(...sections, keys, tooltip);
}

drawPage();
